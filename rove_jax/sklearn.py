"""The public name of the scikit-learn integration."""

from rove_jax.integrations.sklearn import RoveVectorizer

__all__ = ["RoveVectorizer"]
