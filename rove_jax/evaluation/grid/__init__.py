"""The papers' experiments, and the page of their results."""
