"""From a word's characters to the input layer: BME, and hashed letter n-grams beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.config import ModelConfig
from rove_jax.forward.operations import Array, Operations, Params, Places

SPARE_COLUMNS = 16
"""Columns after the alphabet in each block, shared by all the characters outside it."""

BAG_COLUMNS = 32
"""The Latin letters, or the Russian ones, have different codes modulo this."""

_GOLDEN_RATIO = np.uint32(0x9E3779B1)


class Spellings(NamedTuple):
    """Words end to end, with no padding between them and no limit on their length."""

    characters: Array  # int32 (..., characters): code << 8 | place in the alphabet, from 1
    lengths: Array  # int32 (..., words); 0 for padding


class Spelt(NamedTuple):
    """All that the network takes from the characters."""

    hidden: Array  # (..., words, input_width): the input layer
    lengths: Array  # (..., words)
    # The rest is for a lexicon, and is None without one.
    hashes: Array = None  # uint32 (..., words)
    has_digit: Array = None  # bool (..., words)
    bag: Array = None  # (..., words, BAG_COLUMNS) counts of letters


def locate(ops: Operations, spellings: Spellings) -> Places:
    xp, size = ops.xp, spellings.characters.size
    bounds = _running_total(ops, spellings.lengths)
    word, position = ops.owners(spellings.lengths, size), xp.arange(size)
    start, end = bounds.take(word, mode="clip"), bounds.take(word + 1, mode="clip")
    return Places(word, position - start, end - 1 - position, bounds)


def spare_columns(codes: Array) -> tuple[Array, Array, Array]:
    """The spare column in B, M and E of characters outside the alphabet.

    Each block reads one more digit of the code, so that together they tell apart any two of
    4,096 consecutive characters: a whole script, or the emoji.
    """
    low, middle, high = codes, codes >> 4, (codes >> 8) + (codes >> 12)
    last = SPARE_COLUMNS - 1
    return low & last, (low + middle) & last, (low + middle + high) & last


def feature_count(letters: int, n_begin: int, n_end: int) -> int:
    return (n_begin + 1 + n_end) * (letters + SPARE_COLUMNS)


def bme(
    ops: Operations, characters: Array, places: Places, letters: int, n_begin: int, n_end: int
) -> Array:
    """float32 (words, features) for one flat list of words: B, M and E.

    B is one-hot and left-aligned, M counts the whole word, and E is one-hot and right-aligned.
    They overlap in short words: "to" has B = (t, o, -) and E = (-, t, o).
    """
    xp, block = ops.xp, letters + SPARE_COLUMNS
    place = (characters & 255) - 1
    begin, middle, end = (
        xp.where(place >= 0, place, letters + spare) for spare in spare_columns(characters >> 8)
    )
    columns = [
        places.from_start * block + begin,
        n_begin * block + middle,
        (n_begin + n_end - places.from_end) * block + end,
    ]
    is_set = [places.from_start < n_begin, places.from_end >= 0, places.from_end < n_end]
    size = feature_count(letters, n_begin, n_end)
    return ops.scatter_add(xp.stack(columns, axis=1), xp.stack(is_set, axis=1), places, size)


def ngram_sums(
    ops: Operations, characters: Array, places: Places, table: Array, sizes: Sequence[int]
) -> Array:
    """(words, width) for one flat list of words: the sum of each word's rows of a table.

    `table` is (buckets, width), and an n-gram's hash picks its row. N-grams of three or more
    include the word's edges: with sizes 2 and 3, "cat" has ca, at, <ca, cat and at>.
    """
    xp, codes = ops.xp, (characters >> 8).astype(np.uint32)
    neighbors = {0: codes, -1: xp.where(places.from_start > 0, ops.shifted(codes, 1), 0)}
    for by in range(1, max(max(sizes) - 1, 2)):
        neighbors[by] = xp.where(places.from_end >= by, ops.shifted(codes, -by), 0)
    buckets, exists = [], []
    for size in sizes:
        edge = int(size > 2)
        buckets.append(mix([neighbors[by] for by in range(-edge, size - edge)]) % len(table))
        exists.append(places.from_end >= size - 1 - 2 * edge)
    rows = xp.stack(buckets, axis=1).astype(np.int32)
    return ops.sum_rows(table, rows, xp.stack(exists, axis=1), places)


def mix(parts: Sequence[Array]) -> Array:
    """One uint32 hash of several uint32 arrays."""
    mixed: Array = np.uint32(0)
    for part in parts:
        mixed = (part + mixed + 1) * _GOLDEN_RATIO
        mixed ^= mixed >> 15
    return mixed


def spell(
    ops: Operations, params: Params, config: ModelConfig, letters: int, spellings: Spellings
) -> Spelt:
    """Reads one flat list of words or, with JAX, one in each row."""

    def read(row: Spellings) -> tuple[Array, Array, tuple[Array, ...]]:
        characters, places = row.characters, locate(ops, row)
        features = bme(ops, characters, places, letters, config.n_begin, config.n_end)
        ngrams = None
        if config.ngram_buckets:
            ngrams = ngram_sums(ops, characters, places, params["ngrams"], config.ngram_sizes)
        return features, ngrams, _for_lexicon(ops, characters, places) if config.lexicon else ()

    # The layer takes all rows together, or each would have a whole gradient of its own.
    features, ngrams, rest = ops.each_row(read, spellings)
    hidden = ops.dense(params["input"], features)
    if config.ngram_buckets:
        hidden += ngrams
    if config.lexicon:
        hidden += params["lengths"].take(spellings.lengths, axis=0, mode="clip")
    return Spelt(hidden, spellings.lengths, *rest)


def _for_lexicon(ops: Operations, characters: Array, places: Places) -> tuple[Array, Array, Array]:
    """`Spelt`'s `hashes`, `has_digit` and `bag`."""
    codes = (characters >> 8).astype(np.uint32)
    hashes = _word_totals(ops, mix([codes, places.from_start.astype(np.uint32), codes]), places)
    is_digit = (codes >= ord("0")) & (codes <= ord("9"))
    columns = (characters >> 8)[:, None] % BAG_COLUMNS
    counts = ops.scatter_add(columns, ~is_digit[:, None], places, BAG_COLUMNS)
    has_digit = _word_totals(ops, is_digit.astype(np.int32), places) > 0
    return hashes, has_digit, ops.to_dense(counts)


def _running_total(ops: Operations, values: Array) -> Array:
    return ops.xp.concatenate([ops.xp.zeros(1, values.dtype), values]).cumsum(dtype=values.dtype)


def _word_totals(ops: Operations, values: Array, places: Places) -> Array:
    """(words,) sums of (characters,) integers, which may wrap."""
    totals = _running_total(ops, values)[places.bounds]
    return totals[1:] - totals[:-1]
