"""The JAX forms of `forward.operations`, which documents them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rove_jax.config import ModelConfig
from rove_jax.forward.operations import Array, Operations, Places, Term
from rove_jax.model import readings
from rove_jax.model.products import product
from rove_jax.model.scan import linear_recurrence, shifted

_QUERIES_AT_ONCE = 256  # Each gathers a whole list of keys.
_SMALL_TABLE = 16_384  # rows


class _Lists(NamedTuple):
    members: Array
    keys: Array

    def best(self, queries: Array, chosen: Array, count: int) -> tuple[Array, Array]:
        def best(pair: tuple[Array, Array]) -> tuple[Array, Array]:
            query, listed = pair[0], self.members[pair[1]]
            scores, places = jax.lax.top_k(jnp.sum(self.keys[listed] * query, axis=-1), count)
            return jnp.where(pair[1] >= 0, scores, -jnp.inf), listed[places]

        is_fixed = isinstance(chosen.size, int)  # An exported program has symbolic sizes.
        pairs = queries.repeat(chosen.shape[1], axis=0), chosen.reshape(-1)
        found = jax.lax.map(best, pairs, batch_size=_QUERIES_AT_ONCE if is_fixed else None)
        return found[0].reshape(*chosen.shape, count), found[1].reshape(*chosen.shape, count)


def _gathered(term: Term, rows: Array) -> Array:
    places = rows if term.places is None else term.places.at[rows].get(mode="clip")
    return term.values.at[places].get(mode="clip").astype(jnp.float32)


class JaxOperations(Operations):
    xp = jnp

    def __init__(self, config: ModelConfig) -> None:
        self._precision, self._scan = config.precision, config.scan

    def constant(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def sigmoid(self, x: Array) -> Array:
        return jax.nn.sigmoid(x)

    def product(self, x: Array, kernel: Array) -> Array:
        return product(x, kernel, self._precision)

    def exact_product(self, x: Array, kernel: Array) -> Array:
        return product(x, kernel, "float32")

    def dots(self, vectors: Array, query: Array) -> Array:
        return jnp.sum(vectors * query[..., None, :], axis=-1)

    def gates(self, layer: Mapping[str, Array], x: Array, width: int) -> list[Array]:
        return jnp.split(self.dense(layer, x), len(layer["bias"]) // width, axis=-1)

    def each_row(self, function: Callable[[Any], Any], arrays: tuple[Array, ...]) -> Any:
        return (jax.vmap(function) if arrays[0].ndim > 1 else function)(arrays)

    def once_each(self, kinds: Array, function: Callable[..., Array], *inputs: Array) -> Array:
        return function(*inputs)

    def cleared(self, x: Array, where: Array) -> Array:
        return x * (~where[..., None]).astype(x.dtype)

    def shifted(self, x: Array, by: int) -> Array:
        return shifted(x, by)

    def recurrence(self, decay: Array, drive: Array, reverse: bool) -> Array:
        return linear_recurrence(decay, drive, reverse, self._scan)

    def owners(self, lengths: Array, characters: int) -> Array:
        starts = jnp.zeros(characters, jnp.int32).at[jnp.cumsum(lengths)].add(1, mode="drop")
        return jnp.cumsum(starts)

    def scatter_add(self, columns: Array, is_set: Array, places: Places, size: int) -> Array:
        counts = jnp.zeros((places.bounds.size - 1, size), jnp.float32)
        return counts.at[places.word[:, None], jnp.where(is_set, columns, size)].add(1, mode="drop")

    def to_dense(self, counts: Array) -> Array:
        return counts

    def sum_rows(self, table: Array, rows: Array, is_set: Array, places: Places) -> Array:
        # Added one column at a time: XLA's CPU back end fuses that, but not a sum over an axis.
        total = sum(
            jnp.where(is_set[:, k, None], table.at[rows[:, k]].get(mode="clip"), 0)
            for k in range(rows.shape[1])
        )
        return jax.ops.segment_sum(total, places.word, places.bounds.size - 1)

    def table(self, terms: Sequence[Term], onto: Sequence[Term] = ()) -> list[Term]:
        """A large one is left as terms, since a batch has far fewer words than it has rows."""
        terms = [*onto, *terms]
        first = terms[0].values if terms[0].places is None else terms[0].places
        return terms if len(first) > _SMALL_TABLE else [Term(super().table(terms))]

    def blend(self, table: Array | list[Term], rows: Array, weights: Array) -> Array:
        def blended(term: Term) -> Array:
            x = readings.weighted_sum(_gathered(term, rows), weights)
            return x if term.kernel is None else self.product(x, term.kernel)

        return sum(map(blended, table if isinstance(table, list) else [Term(table)]))

    weighted_lookup = blend

    def row_dots(self, table: list[Term], rows: Array, query: Array) -> Array:
        def dots(term: Term) -> Array:
            turned = query if term.kernel is None else self.product(query, term.kernel.T)
            return readings.dots(_gathered(term, rows), turned)

        return sum(map(dots, table))

    def only_where(self, wanted: Array, function: Callable[..., Array], *inputs: Array) -> Array:
        return function(*inputs) * wanted[..., None]

    def lists(self, members: Array, keys: Array) -> "_Lists":
        return _Lists(members, keys)

    def top(self, scores: Array, count: int) -> tuple[Array, Array]:
        return jax.lax.top_k(scores, count)
