"""The public name of the scikit-learn integration."""

from rove_jax.errors import needs_extra

with needs_extra("sklearn", "rove_jax.sklearn"):
    from rove_jax.integrations.sklearn import RoveClassifier, RoveVectorizer

__all__ = ["RoveClassifier", "RoveVectorizer"]
