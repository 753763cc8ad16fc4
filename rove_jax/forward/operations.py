"""The few operations that have one form for NumPy and another for JAX (`model/operations.py`)."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rove_jax.forward.lists import Lists, top
from rove_jax.forward.products import Counts, small_products, sum_runs

Array = Any
"""A NumPy or a JAX array."""

Params = dict[str, Any]
"""Weights as nested plain dicts with string keys."""

_FEW_READINGS = 400  # Up to so many, fewer calls save more time than less arithmetic does.


class Places(NamedTuple):
    """Where each character stands in a flat list of words."""

    word: Array  # (characters,); out of range for padding
    from_start: Array
    from_end: Array
    bounds: Array  # (words + 1,)


class Repeats(NamedTuple):
    """Values for (steps, rows) words, held once for all the words of a kind."""

    values: Array  # (kinds, ...)
    kinds: Array  # (steps, rows)


class Term(NamedTuple):
    """One part of a table that is a sum: `(values @ kernel)[places]`. None leaves a step out."""

    values: Array  # (some, inputs)
    kernel: Array = None  # (inputs, width)
    places: Array = None  # (rows of the table,)


def distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One flat position of each of the numbers, which are small, and which of those each one is.

    >>> distinct(np.array([7, 2, 7]))
    (array([1, 2]), array([1, 0, 1]))
    """
    flat, positions = numbers.reshape(-1), np.arange(numbers.size)
    slots = np.empty(flat.max() + 1, np.intp)
    slots[flat] = positions
    examples = (slots.take(flat) == positions).nonzero()[0]
    slots[flat[examples]] = positions[: len(examples)]
    return examples, slots.take(numbers)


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
        if self.xp is np and x.size <= _FEW_READINGS:
            return combine.reduce(x, axis=-1, keepdims=True)
        return functools.reduce(combine, (x[..., k : k + 1] for k in range(x.shape[-1])))

    def product(self, x: Array, kernel: Array) -> Array:
        """(..., outputs) from (..., inputs) and (inputs, outputs)."""
        if isinstance(x, Counts):
            return x.times(kernel)
        return small_products(x.reshape(-1, x.shape[-1]), kernel).reshape(
            *x.shape[:-1], kernel.shape[-1]
        )

    def exact_product(self, x: Array, kernel: Array) -> Array:
        """`product` in float32, whatever precision the rest uses."""
        return small_products(x, np.ascontiguousarray(kernel) if len(x) > _FEW_READINGS else kernel)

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
        parts = small_products(x.reshape(-1, x.shape[-1]), kernels)
        parts += layer["bias"].reshape(-1, 1, width)
        return list(parts.reshape(-1, *x.shape[:-1], width))

    def each_row(self, function: Callable[[Any], Any], arrays: tuple[Array, ...]) -> Any:
        """`function` of a tuple of flat arrays. Those of JAX may have an axis of rows in front."""
        return function(arrays)

    def once_each(self, kinds: Array, function: Callable[..., Array], *inputs: Array) -> Array:
        """`function` of (steps, rows, ...) inputs, in a form that only an encoder takes.

        Words with the same one of (steps, rows) `kinds` have the same inputs. None says nothing.
        """
        if kinds is None:
            return function(*inputs)
        examples, kinds = distinct(kinds)
        chosen = (x.reshape(-1, x.shape[-1]).take(examples, axis=0) for x in inputs)
        return Repeats(function(*chosen), kinds)

    def cleared(self, x: Array, where: Array) -> Array:
        """(..., width) `x` with zeros at (...) places. `x` may be overwritten."""
        x[where] = 0
        return x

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
        return Counts(columns.ravel(), is_set.ravel(), places.bounds * columns.shape[1], size)

    def to_dense(self, counts: Array) -> Array:
        """What `scatter_add` returned, as a plain array."""
        return counts.dense()

    def sum_rows(self, table: Array, rows: Array, is_set: Array, places: Places) -> Array:
        """(words, width) sums of the (characters, some) rows of a table that are set."""
        return self.scatter_add(rows, is_set, places, len(table)).times(table)

    def blend(self, table: Array, rows: Array, weights: Array) -> Array:
        """(..., width) sums of (..., some) rows of a table, each with its weight."""
        return np.einsum(
            "...k,...kw->...w", weights, table.take(rows, axis=0).astype(np.float32, copy=False)
        )

    def table(self, terms: Sequence[Term], onto: Any = None) -> Any:
        """The terms plus any other table, for `blend`, `weighted_lookup` and `row_dots`."""

        def rows(term: Term) -> Array:
            values = term.values if term.kernel is None else self.product(term.values, term.kernel)
            return values if term.places is None else values.take(term.places, axis=0)

        total = functools.reduce(self.xp.add, map(rows, terms))
        return total if onto is None else total + onto

    def row_dots(self, table: Any, rows: Array, query: Array) -> Array:
        """(..., some) products of those rows of a `table` with a (..., width) query."""
        return self.dots(table.take(rows, axis=0), query)

    def only_where(self, wanted: Array, function: Callable[..., Array], *inputs: Array) -> Array:
        """`function` of (..., width) inputs for the (...) words that are wanted; elsewhere 0."""
        values = function(*(x[wanted] for x in inputs))
        result = np.zeros((*wanted.shape, values.shape[-1]), values.dtype)
        result[wanted] = values
        return result

    def weighted_lookup(self, table: Array, rows: Array, weights: Array) -> Array:
        """`blend`, quicker where most weights are zero."""
        if rows.size <= _FEW_READINGS:
            return self.blend(table, rows, weights)
        used = np.flatnonzero(weights != 0)
        bounds = used.searchsorted(np.arange(0, rows.size + 1, rows.shape[-1]))
        sums = sum_runs(table, rows.ravel()[used], weights.ravel()[used], bounds)
        return sums.reshape(*rows.shape[:-1], table.shape[1])

    def lists(self, members: Array, keys: Array) -> Any:
        """What searches (lists, some) entries by their (entries, width) keys: see `Lists`."""
        return Lists(members, keys)

    def top(self, scores: Array, count: int) -> tuple[Array, Array]:
        """The (rows, count) highest scores and their places. `scores` may be overwritten."""
        return top(scores, count)


NUMPY = Operations()
