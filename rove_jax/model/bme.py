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


class Places(NamedTuple):
    word: jax.Array  # (characters,); out of range for padding, which scatters then drop
    from_start: jax.Array
    from_end: jax.Array


def locate(characters: jax.Array, lengths: jax.Array) -> Places:
    ends = jnp.cumsum(lengths)
    word = jnp.cumsum(jnp.zeros_like(characters).at[ends].add(1, mode="drop"))
    position = jnp.arange(characters.size)
    start, end = (edge.at[word].get(mode="clip") for edge in (ends - lengths, ends))
    return Places(word, position - start, end - 1 - position)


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


def feature_count(letters: int, n_begin: int, n_end: int) -> int:
    return (n_begin + 1 + n_end) * (letters + SPARE_COLUMNS)


def bme(spellings: Spellings, letters: int, n_begin: int, n_end: int) -> jax.Array:
    """float32 (words, features) for one flat list of words: B, M and E.

    B is one-hot and left-aligned, M counts the whole word, and E is one-hot and right-aligned.
    They overlap in short words: "to" has B = (t, o, -) and E = (-, t, o).
    """
    characters, lengths = map(jnp.asarray, spellings)
    word, from_start, from_end = locate(characters, lengths)
    codes, place, block = characters >> 8, (characters & 255) - 1, letters + SPARE_COLUMNS
    begin, middle, end = (jnp.where(place >= 0, place, letters + c) for c in spare_columns(codes))
    size = feature_count(letters, n_begin, n_end)  # A column this large is dropped.
    columns = [
        jnp.where(from_start < n_begin, from_start * block + begin, size),
        n_begin * block + middle,
        jnp.where(from_end < n_end, (n_begin + n_end - from_end) * block + end, size),
    ]
    counts = jnp.zeros((lengths.size, size), jnp.float32)
    return counts.at[word[:, None], jnp.stack(columns, axis=1)].add(1.0, mode="drop")
