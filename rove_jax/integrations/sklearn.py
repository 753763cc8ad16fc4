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

    def fit(self, texts: Any = None, y: Any = None) -> "RoveVectorizer":
        self.embedder_ = self.model if isinstance(self.model, Embedder) else load(self.model)
        return self

    def transform(self, texts: Any) -> np.ndarray:
        if isinstance(texts, str):
            raise ValueError("Expected a list of texts, but got one string.")
        if getattr(texts, "shape", ())[1:] == (1,):
            texts = np.asarray(texts)[:, 0]
        return self._embedder().encode(texts, normalize=self.normalize, progress=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"rove{i}" for i in range(self._embedder().dim)], object)

    def _embedder(self) -> Embedder:
        return (self if hasattr(self, "embedder_") else self.fit()).embedder_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
