"""TF-IDF on character n-grams: the baseline that needs no model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from rove_jax.errors import RoveError
from rove_jax.evaluation.vectors import Vectors
from rove_jax.io.tables import read_texts


class Tfidf:
    """Sparse vectors over the 2- to 4-grams inside the words of the texts that it was made from."""

    def __init__(self, texts: Iterable[str]) -> None:
        texts = [text for text in texts if text.strip()]
        if not texts:
            raise RoveError("TF-IDF has no text to take its n-grams from.")
        self._vectorizer = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32
        ).fit(texts)

    def encode(self, texts: list[str]) -> Vectors:
        return self._vectorizer.transform(texts)


class TfidfOfEachSet:
    """Is fitted anew to each data set's clean texts."""

    def adapted_to(self, texts: list[str]) -> Tfidf:
        return Tfidf(texts)


def tfidf(path: str = "") -> Any:
    return Tfidf(read_texts(path)) if path else TfidfOfEachSet()
