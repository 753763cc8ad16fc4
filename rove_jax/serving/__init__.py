"""From strings to vectors with a saved model. JAX is imported only when it is asked for."""
