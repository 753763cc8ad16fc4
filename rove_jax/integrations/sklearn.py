"""RoVe as a scikit-learn transformer."""

import os
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from rove_jax.serving.embedder import Embedder, load


class RoveVectorizer(TransformerMixin, BaseEstimator):
    """Turns texts into float32 (texts, dim) vectors. Fitting only loads the model.

    Args:
        model: "en", "ru", "tr", the path of a model or run folder, or an `Embedder`.
        normalize: whether to scale each vector to length 1.
    """

    def __init__(
        self, model: str | os.PathLike[str] | Embedder = "en", normalize: bool = False
    ) -> None:
        self.model = model
        self.normalize = normalize

    def fit(self, X: Any = None, y: Any = None) -> "RoveVectorizer":
        self.embedder_ = self.model if isinstance(self.model, Embedder) else load(self.model)
        self._loaded_model = self.model
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`X` is a column of texts, or a table of one such column."""
        if isinstance(X, str):
            raise ValueError("Expected a list of texts, but got one string.")
        texts = np.asarray(X)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X
        return self._embedder().encode(texts, normalize=self.normalize, progress=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"rove{i}" for i in range(self._embedder().dim)], object)

    def _embedder(self) -> Embedder:
        """Nothing is learnt from the texts, so `model` counts even if it was set after `fit`."""
        if not hasattr(self, "_loaded_model") or self._loaded_model != self.model:
            self.fit()
        return self.embedder_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags
