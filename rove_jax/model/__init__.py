"""The network in Flax, and all else that needs JAX to run it. `forward/` names the axes."""
