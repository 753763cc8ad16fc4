"""Searching the lexicon's lists with NumPy. `model/operations.py` has the JAX form."""

import itertools

import numpy as np

from rove_jax.forward.products import rows_at_once

_SCORED_AT_ONCE = 512  # queries, whose scores should stay in the processor's cache


def top(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, count) highest scores and their places. `scores` may be overwritten."""
    scores = np.ascontiguousarray(scores)
    best = np.empty((count, len(scores)), scores.dtype)
    places = np.empty((count, len(scores)), np.intp)
    flat, starts = scores.reshape(-1), np.arange(len(scores)) * scores.shape[1]
    for rank in range(count):
        cells = scores.argmax(axis=1, out=places[rank]) + starts
        best[rank] = flat[cells]
        flat[cells] = -np.inf
    return best.T, places.T.astype(np.int32)


class Lists:
    """Each list's keys side by side, which are several times quicker to read than scattered rows.

    A list is laid out when it is first searched. Threads may race, but they write the same values.
    """

    def __init__(self, members: np.ndarray, keys: np.ndarray) -> None:
        """Takes (lists, some) entries and (entries, width) keys."""
        self._members, self._keys = members, keys
        self._laid_out: list[np.ndarray | None] = [None] * len(members)
        self._tile = max(rows_at_once(keys.shape[1], members.shape[1]), 4)

    def best(
        self, queries: np.ndarray, chosen: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (queries, probes, count) best products with keys, and those keys' entries.

        Each of (queries, width) looks through its (queries, probes) `chosen` lists. Choosing -1
        gives products of minus infinity.
        """
        flat = chosen.reshape(-1)
        order = flat.argsort(kind="stable")[np.count_nonzero(flat < 0) :]
        best = np.full((len(flat), count), -np.inf, np.float32)
        places = np.zeros((len(flat), count), np.int32)
        for first in range(0, len(order), _SCORED_AT_ONCE):
            part = order[first : first + _SCORED_AT_ONCE]
            scores = self._scores(queries, part // chosen.shape[1], flat[part])
            best[part], places[part] = top(scores, count)
        shape = (*chosen.shape, count)
        return best.reshape(shape), self._members[flat[:, None], places].reshape(shape)

    def _scores(self, queries: np.ndarray, asking: np.ndarray, lists: np.ndarray) -> np.ndarray:
        """(asking, some) products of those queries with the keys of their sorted lists."""
        tile, size = min(self._tile, len(queries)), self._members.shape[1]
        # A list's last tile runs on into the next list's rows, which that one then overwrites.
        asked = queries.take(np.concatenate([asking, np.zeros(tile, int)]), axis=0)
        scores = np.empty((len(asked), size), np.float32)
        edges = [0, *((lists[1:] != lists[:-1]).nonzero()[0] + 1).tolist(), len(lists)]
        for start, end in itertools.pairwise(edges):
            rows = slice(start, end + (start - end) % tile)
            tiles = asked[rows].reshape(-1, tile, asked.shape[1])
            keys = self._keys_of(lists[start]).astype(np.float32)
            np.matmul(tiles, keys, out=scores[rows].reshape(-1, tile, size))
        return scores[: len(lists)]

    def _keys_of(self, number: int) -> np.ndarray:
        """(width, some)"""
        keys = self._laid_out[number]
        if keys is None:
            keys = self._laid_out[number] = self._keys.take(self._members[number], axis=0).T.copy()
        return keys
