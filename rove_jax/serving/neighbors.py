"""Exact nearest-neighbour search by cosine."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.serving.packing import round_up

_MANY_QUERIES = 256


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., dim) scaled to length 1. Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...) cosines of (..., dim) pairs; 0 where either is zero."""
    return np.clip(np.einsum("...d,...d->...", unit(first), unit(second)), -1, 1)


@functools.partial(jax.jit, static_argnames="count")
def _top(queries: jax.Array, columns: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    return jax.lax.top_k(jnp.dot(queries, columns, precision="highest"), count)


class Candidates:
    """Texts with their vectors, encoded once and searched many times."""

    def __init__(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        self.texts = list(texts)
        self._columns = jax.device_put(np.ascontiguousarray(unit(vectors).T))

    def __len__(self) -> int:
        return len(self.texts)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For (queries, dim), the (queries, count) best cosines and their positions."""
        count = min(count, len(self))
        cosines = np.empty((len(queries), count), np.float32)
        positions = np.empty((len(queries), count), np.int32)
        size = min(round_up(len(queries), 1, factor=16), _MANY_QUERIES)
        for start in range(0, len(queries) if count else 0, size):
            block = unit(queries[start : start + size].astype(np.float32))
            found = _top(np.pad(block, [(0, size - len(block)), (0, 0)]), self._columns, count)
            for result, part in zip((cosines, positions), found, strict=True):
                result[start : start + size] = np.asarray(part)[: len(block)]
        return np.clip(cosines, -1, 1), positions
