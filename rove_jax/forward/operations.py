"""The few operations that have one form for NumPy and another for JAX (`model/operations.py`)."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from rove_jax.io.overlap import in_threads

Array = Any
"""A NumPy or a JAX array."""

Params = dict[str, Any]
"""Weights as nested plain dicts with string keys."""


_FEW_ROWS = 8
_SMALL_PRODUCT = 500_000  # multiplications
_SCORED_AT_ONCE = 512  # queries, whose scores should stay in the processor's cache
_FEW_LOOKUPS = 400  # For so few, building a sparse matrix costs more than it saves.


class Places(NamedTuple):
    """Where each character stands in a flat list of words."""

    word: Array  # (characters,); out of range for padding
    from_start: Array
    from_end: Array
    bounds: Array  # (words + 1,)


class Operations:
    """The NumPy forms. Dense products and `weighted_lookup` round differently in another batch."""

    xp: Any = np

    def constant(self, x: Array) -> Array:
        """`x`, with no gradient."""
        return x

    def sigmoid(self, x: Array) -> Array:
        y = x * np.float32(0.5)
        np.tanh(y, out=y)
        y += 1
        y *= 0.5
        return y

    def over_readings(self, combine: Any, x: Array) -> Array:
        """(..., 1) from a short last axis, on which NumPy's own reductions are slow."""
        return functools.reduce(combine, (x[..., k : k + 1] for k in range(x.shape[-1])))

    def product(self, x: Array, kernel: Array) -> Array:
        """(..., outputs) from (..., inputs) and (inputs, outputs)."""
        if not isinstance(x, np.ndarray):  # From `scatter_add`
            return x @ kernel
        return _small_products(x.reshape(-1, x.shape[-1]), kernel).reshape(
            *x.shape[:-1], kernel.shape[-1]
        )

    def exact_product(self, x: Array, kernel: Array) -> Array:
        """`product` in float32, whatever precision the rest uses."""
        return _small_products(x, kernel)

    def dots(self, vectors: Array, query: Array) -> Array:
        """(..., some) products of (..., some, width) vectors with a (..., width) query."""
        return np.einsum("...kw,...w->...k", vectors, query)

    def dense(self, layer: Mapping[str, Array], x: Array) -> Array:
        y = self.product(x, layer["kernel"])
        y += layer["bias"]
        return y

    def gates(self, layer: Mapping[str, Array], x: Array, width: int) -> list[Array]:
        """A dense layer's output in parts of `width`. Each is contiguous, which NumPy needs."""
        kernels = layer["kernel"].reshape(x.shape[-1], -1, width).swapaxes(0, 1)
        parts = _small_products(x.reshape(-1, x.shape[-1]), kernels)
        parts += layer["bias"].reshape(-1, 1, width)
        return list(parts.reshape(-1, *x.shape[:-1], width))

    def shifted(self, x: Array, by: int) -> Array:
        """x[t - by] along the first axis, with zeros past the ends. `by` is not 0."""
        result = np.zeros(x.shape, x.dtype)
        if by > 0:
            result[by:] = x[:-by]
        else:
            result[:by] = x[-by:]
        return result

    def recurrence(self, decay: Array, drive: Array, reverse: bool) -> Array:
        """c[t] = decay[t] * c[t - 1] + drive[t] along the first axis. Both may be overwritten."""
        decays, states = (decay[::-1], drive[::-1]) if reverse else (decay, drive)
        previous = states[0]
        for kept, state in zip(decays[1:], states[1:], strict=True):
            kept *= previous
            state += kept
            previous = state
        return drive

    def owners(self, lengths: Array, characters: int) -> Array:
        """(characters,) the word that each character belongs to."""
        return np.arange(len(lengths)).repeat(lengths)

    def scatter_add(self, columns: Array, is_set: Array, places: Places, size: int) -> Array:
        """(words, size) counts of the (characters, some) columns that are set, for `product`."""
        parts = (is_set.ravel(), (columns * is_set).ravel(), places.bounds * columns.shape[1])
        return scipy.sparse.csr_array(parts, (len(places.bounds) - 1, size), np.float32)

    def to_dense(self, counts: Array) -> Array:
        """What `scatter_add` returned, as a plain array."""
        return counts.toarray()

    def sum_rows(self, table: Array, rows: Array, is_set: Array, places: Places) -> Array:
        """(words, width) sums of the (characters, some) rows of a table that are set."""
        return self.scatter_add(rows, is_set, places, len(table)) @ table

    def blend(self, table: Array, rows: Array, weights: Array) -> Array:
        """(..., width) sums of (..., some) rows of a table, each with its weight."""
        return np.einsum(
            "...k,...kw->...w", weights, table.take(rows, axis=0).astype(np.float32, copy=False)
        )

    def only_where(self, wanted: Array, function: Callable[..., Array], *inputs: Array) -> Array:
        """`function` of (..., width) inputs for the (...) words that are wanted; elsewhere 0."""
        values = function(*(x[wanted] for x in inputs))
        result = np.zeros((*wanted.shape, values.shape[-1]), values.dtype)
        result[wanted] = values
        return result

    def weighted_lookup(self, table: Array, rows: Array, weights: Array) -> Array:
        """`blend`, quicker where most weights are zero."""
        if rows.size <= _FEW_LOOKUPS:
            return self.blend(table, rows, weights)
        used = np.flatnonzero(weights != 0)
        bounds = used.searchsorted(np.arange(0, rows.size + 1, rows.shape[-1]))
        sums = self.sum_runs(table, rows.ravel()[used], weights.ravel()[used], bounds)
        return sums.reshape(*rows.shape[:-1], table.shape[1])

    def sum_runs(self, table: Array, rows: Array, weights: Array, bounds: Array) -> Array:
        """NumPy only: (runs, width) weighted sums of a table's rows, between (runs + 1,) bounds."""
        return (
            scipy.sparse.csr_array((weights, rows, bounds), (len(bounds) - 1, len(table))) @ table
        )

    def best_in_lists(
        self, queries: Array, chosen: Array, members: Array, keys: Array, count: int
    ) -> tuple[Array, Array]:
        """The (queries, count) best products with keys, and those keys' numbers.

        Each of (queries, width) looks only at its `chosen` row of (lists, some) `members`. One
        that has chosen -1 gets products of minus infinity.
        """
        order = chosen.argsort(kind="stable")[np.count_nonzero(chosen < 0) :]
        queries, lists = queries[order], chosen[order]
        best = np.full((len(chosen), count), -np.inf, np.float32)
        places = np.zeros((len(chosen), count), np.int32)

        def search(first: int) -> None:
            part = slice(first, first + _SCORED_AT_ONCE)
            asked, numbers = queries[part], lists[part]
            scores = np.empty((len(asked), members.shape[1]), np.float32)
            edges = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(numbers)]
            for start, end in itertools.pairwise(edges):
                listed = keys.take(members[numbers[start]], axis=0).astype(np.float32)
                scores[start:end] = _small_products(listed, asked[start:end].T).T
            best[order[part]], places[order[part]] = self.top(scores, count)

        in_threads(search, range(0, len(order), _SCORED_AT_ONCE))
        return best, members[chosen[:, None], places]

    def top(self, scores: Array, count: int) -> tuple[Array, Array]:
        """The (rows, count) highest scores and their places. `scores` may be overwritten."""
        best = np.empty((len(scores), count), scores.dtype)
        places = np.empty((len(scores), count), np.int32)
        rows = np.arange(len(scores))
        for rank in range(count):
            places[:, rank] = place = scores.argmax(axis=1)
            best[:, rank] = scores[rows, place]
            scores[rows, place] = -np.inf
        return best, places


def _small_products(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """(rows, inputs) @ (..., inputs, outputs), a few rows at a time.

    BLAS keeps a small product on the calling thread. After a large one its own threads spin for a
    while, and take the cores from ours.
    """
    rows = _SMALL_PRODUCT // max(kernel.shape[-2] * kernel.shape[-1], 1)
    if not _FEW_ROWS <= rows < len(x):
        return x @ kernel
    whole = len(x) - len(x) % rows
    result = np.empty((*kernel.shape[:-2], len(x), kernel.shape[-1]), np.float32)
    stacks = result[..., :whole, :].reshape(*kernel.shape[:-2], -1, rows, kernel.shape[-1])
    np.matmul(x[:whole].reshape(-1, rows, x.shape[1]), kernel[..., None, :, :], out=stacks)
    np.matmul(x[whole:], kernel, out=result[..., whole:, :])
    return result


NUMPY = Operations()
