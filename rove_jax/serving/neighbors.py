"""Exact nearest-neighbour search by cosine."""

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


def best_products(
    queries: np.ndarray, vectors: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (queries, up to count) highest products with (all, dim) vectors, and their positions."""
    count = min(count, len(vectors))
    products = np.empty((len(queries), count), np.float32)
    places = np.empty((len(queries), count), np.int32)
    size = _SCORES_AT_ONCE // max(len(vectors), 1) + 1
    for start in range(0, len(queries) if count else 0, size):
        part = slice(start, start + size)
        products[part], places[part] = highest(queries[part] @ vectors.T, count)
    return products, places


def highest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, count) highest of (rows, all) scores and their places. It may overwrite them."""
    if count <= _FEW_NEIGHBORS:
        return NUMPY.top(scores, count)
    places = np.sort(scores.argpartition(-count, axis=1)[:, -count:])
    order = (-np.take_along_axis(scores, places, axis=1)).argsort(kind="stable")
    places = np.take_along_axis(places, order, axis=1)
    return np.take_along_axis(scores, places, axis=1), places
