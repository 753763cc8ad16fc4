"""Speed against the peers: `python -m benchmarks`. docs/performance.md has the figures."""
