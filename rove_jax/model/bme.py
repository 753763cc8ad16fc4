"""A word's beginning, middle and end as counts, by scatter-add on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

SPARE_COLUMNS = 16
"""Columns after the alphabet in each block, shared by all the characters outside it."""


class Spellings(NamedTuple):
    """Words end to end, with no padding between them and no limit on their length."""

    characters: ArrayLike  # int32 (..., characters): code << 8 | place in the alphabet, from 1
    lengths: ArrayLike  # int32 (..., words); 0 for padding


class _Places(NamedTuple):
    word: jax.Array  # (characters,); out of range for padding, which scatters then drop
    from_start: jax.Array
    from_end: jax.Array


def _locate(characters: jax.Array, lengths: jax.Array) -> _Places:
    ends = jnp.cumsum(lengths)
    word = jnp.cumsum(jnp.zeros_like(characters).at[ends].add(1, mode="drop"))
    position = jnp.arange(len(characters))
    start, end = (edge.at[word].get(mode="clip") for edge in (ends - lengths, ends))
    return _Places(word, position - start, end - 1 - position)


def spare_columns(codes: ArrayLike) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The spare column in B, M and E of characters outside the alphabet.

    Each block reads one more digit of the code, so that together they tell apart any two of
    4,096 consecutive characters: a whole script, or the emoji.
    """
    codes = jnp.asarray(codes)
    low, middle, high = codes, codes >> 4, (codes >> 8) + (codes >> 12)
    return (
        low % SPARE_COLUMNS,
        (low + middle) % SPARE_COLUMNS,
        (low + middle + high) % SPARE_COLUMNS,
    )


def feature_count(letters: int, n_begin: int, n_end: int, ngram_buckets: int = 0) -> int:
    return (n_begin + 1 + n_end) * (letters + SPARE_COLUMNS) + ngram_buckets


def bme(
    spellings: Spellings, letters: int, n_begin: int, n_end: int, ngram_buckets: int = 0
) -> jax.Array:
    """float32 (words, features) for one flat list of words: B, M, E, then any n-grams.

    B is one-hot and left-aligned, M counts the whole word, and E is one-hot and right-aligned.
    They overlap in short words: "to" has B = (t, o, -) and E = (-, t, o).

    Hashed letter pairs and triples give back some of the order that M discards. Triples include
    the word's edges: "cat" has ca, at, <ca, cat and at>.
    """
    characters, lengths = map(jnp.asarray, spellings)
    word, from_start, from_end = _locate(characters, lengths)
    codes, place, block = characters >> 8, (characters & 255) - 1, letters + SPARE_COLUMNS
    begin, middle, end = (jnp.where(place >= 0, place, letters + c) for c in spare_columns(codes))
    size = feature_count(letters, n_begin, n_end, ngram_buckets)  # A column this large is dropped.
    columns = [
        jnp.where(from_start < n_begin, from_start * block + begin, size),
        n_begin * block + middle,
        jnp.where(from_end < n_end, (n_begin + n_end - from_end) * block + end, size),
    ]
    if ngram_buckets:
        before = jnp.where(from_start > 0, jnp.roll(codes, 1), 0)
        after = jnp.where(from_end > 0, jnp.roll(codes, -1), 0)
        first = size - ngram_buckets
        columns.append(jnp.where(from_end > 0, first + _hash([codes, after], ngram_buckets), size))
        columns.append(first + _hash([before, codes, after], ngram_buckets))
    counts = jnp.zeros((len(lengths), size), jnp.float32)
    return counts.at[word[:, None], jnp.stack(columns, axis=1)].add(1.0, mode="drop")


def _hash(parts: list[jax.Array], buckets: int) -> jax.Array:
    mixed = jnp.zeros_like(parts[0], jnp.uint32)
    for part in parts:
        mixed = (mixed + part.astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
    return (mixed % buckets).astype(jnp.int32)
