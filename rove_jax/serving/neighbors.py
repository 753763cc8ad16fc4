"""Exact nearest-neighbour search by cosine."""

from collections.abc import Sequence

import numpy as np

from rove_jax.forward.operations import NUMPY

_SCORES_AT_ONCE = 8_000_000
_FEW_NEIGHBORS = 24  # Up to this many passes of argmax are quicker than a partition.


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., dim) scaled to length 1. Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...) cosines of (..., dim) pairs; 0 where either is zero."""
    return np.clip(np.einsum("...d,...d->...", unit(first), unit(second)), -1, 1)


class Candidates:
    """Texts with their vectors, encoded once and searched many times.

    `fingerprint` is that of the model that made the vectors.
    """

    def __init__(self, texts: Sequence[str], vectors: np.ndarray, fingerprint: str = "") -> None:
        self.texts, self.fingerprint = list(texts), fingerprint
        self._positions = np.flatnonzero(vectors.any(axis=1))
        self._units = unit(vectors[self._positions].astype(np.float32, copy=False))

    def __len__(self) -> int:
        return len(self.texts)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For (queries, dim), the (queries, count) best cosines and their positions.

        A text with no words is nobody's neighbour, so there may be fewer than `count`.
        """
        count = min(count, len(self._units))
        cosines = np.empty((len(queries), count), np.float32)
        places = np.empty((len(queries), count), np.int32)
        size = _SCORES_AT_ONCE // max(len(self._units), 1) + 1
        for start in range(0, len(queries) if count else 0, size):
            part = slice(start, start + size)
            scores = unit(queries[part].astype(np.float32)) @ self._units.T
            cosines[part], places[part] = _best(scores, count)
        return np.clip(cosines, -1, 1), self._positions[places]


def _best(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if count <= _FEW_NEIGHBORS:
        return NUMPY.top(scores, count)
    places = np.sort(scores.argpartition(-count, axis=1)[:, -count:])
    order = (-np.take_along_axis(scores, places, axis=1)).argsort(kind="stable")
    places = np.take_along_axis(places, order, axis=1)
    return np.take_along_axis(scores, places, axis=1), places
