"""Hashed letter n-grams, which give back some of the order that BME's bag of letters discards."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from rove_jax.model.bme import Spellings, locate


def ngram_sums(spellings: Spellings, table: jax.Array, sizes: Sequence[int]) -> jax.Array:
    """(words, width) for one flat list of words: the sum of each word's rows of a table.

    `table` is (buckets, width), and an n-gram's hash picks its row. N-grams of three or more
    include the word's edges: with sizes 2 and 3, "cat" has ca, at, <ca, cat and at>.
    """
    characters, lengths = map(jnp.asarray, spellings)
    word, from_start, from_end = locate(characters, lengths)

    def neighbor(by: int) -> jax.Array:
        is_inside = (from_start >= -by) & (from_end >= by)
        return jnp.where(is_inside, jnp.roll(characters >> 8, -by), 0)

    # Added one size at a time: XLA's CPU back end fuses that, but not a sum over an axis.
    total = jnp.zeros((characters.size, table.shape[1]), jnp.float32)
    for size in sizes:
        edge = int(size > 2)
        bucket = _hash([neighbor(by) for by in range(-edge, size - edge)]) % len(table)
        exists = from_end >= size - 1 - 2 * edge
        total += jnp.where(exists[:, None], table.at[bucket].get(mode="clip"), 0)
    return jax.ops.segment_sum(total, word, lengths.size)


def _hash(parts: list[jax.Array]) -> jax.Array:
    mixed = jnp.zeros_like(parts[0], jnp.uint32)
    for part in parts:
        mixed = (mixed + part.astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
    return mixed
