"""Finding a word's likely readings in the lexicon, by its spelling code."""

from typing import Any, NamedTuple

import numpy as np

from rove_jax.config import ModelConfig
from rove_jax.forward.operations import Array, Operations
from rove_jax.forward.spelling import Spelt

PLACEHOLDERS = ("<unplaced>", "<number>")
"""The first entries. They stand for a word that is none of the others, without or with a digit."""

GRID = 2048
"""Codes are searched as whole multiples of 1 / GRID. Their float32 products are then exact, so a
word finds the same readings in any batch and with any linear algebra library."""

_SAME_WORD = 0.99  # a cosine, which rules out two words that only share a hash


class Lexicon(NamedTuple):
    """What is not learnt by gradient. `keys`, `hashes` and `by_hash` follow from the words."""

    log_frequency: Array  # (entries,) natural logarithms
    row: Array  # int32 (entries,): the row of meanings, which forms of one word may share
    centroids: Array  # (lists, width), on the grid
    members: Array  # int32 (lists, some): the entries that words near each centroid tend to mean
    keys: Array  # int16 (entries, width + 1), on the grid: each entry's code, then its bias
    lengths: Array  # int32 (entries,)
    hashes: Array  # uint32 (entries,), sorted
    by_hash: Array  # int32 (entries,): the entry that has each of `hashes`


class Found(NamedTuple):
    """A word's readings. The last is always a placeholder."""

    entries: Array  # int32 (..., readings)
    cosines: Array  # (..., readings); below -1 where there is no reading
    is_own: Array  # bool (..., readings): the entry is this very word
    lengths: Array  # int32 (...) of the word


def unit(ops: Operations, x: Array) -> Array:
    return x / ops.xp.sqrt((x * x).sum(axis=-1, keepdims=True) + 1e-12)


def on_grid(ops: Operations, x: Array) -> Array:
    return ops.xp.rint(x * GRID)


def search_keys(ops: Operations, codes: Array, log_frequency: Array, config: ModelConfig) -> Array:
    """A tenfold frequency is worth `frequency_bias` in cosine."""
    bias = log_frequency[:, None] * np.float32(config.reading.frequency_bias / np.log(10))
    return on_grid(ops, ops.xp.concatenate([codes, bias], axis=-1)).astype(np.int16)


def search(
    ops: Operations, lexicon: Lexicon, lists: Any, codes: Array, probes: Array, config: ModelConfig
) -> Array:
    """(words, readings) entries, or -1, for (words, width) codes.

    Each word looks through its (words,) number of the nearest lists.
    """
    xp, most, count = (
        ops.xp,
        min(config.reading.probes, len(lexicon.centroids)),
        config.reading.count,
    )
    queries = on_grid(ops, codes)
    chosen = ops.top(ops.exact_product(queries, lexicon.centroids.T), most)[1]
    chosen = xp.where(np.arange(most) < probes[:, None], chosen, -1)
    queries = xp.concatenate([queries, xp.full((codes.shape[0], 1), GRID, np.float32)], axis=-1)
    kept = min(count, lexicon.members.shape[1])
    scores, entries = lists.best(queries, chosen, kept)
    scores, entries = scores.reshape(-1, most * kept), entries.reshape(-1, most * kept)
    earlier = np.arange(most * kept)[:, None] > np.arange(most * kept)
    is_repeat = ((entries[:, :, None] == entries[:, None, :]) & earlier).any(axis=-1)
    scores, places = ops.top(xp.where(is_repeat, -np.inf, scores), kept)
    entries = xp.where(scores > -np.inf, entries[xp.arange(entries.shape[0])[:, None], places], -1)
    return xp.concatenate([entries, xp.full((codes.shape[0], count - kept), -1, np.int32)], axis=1)


def find_readings(
    ops: Operations, lexicon: Lexicon, lists: Any, config: ModelConfig, spelt: Spelt
) -> Found:
    """The word's own entry if it has one, the best others, and then a placeholder.

    Digits are not letters to forgive, so a word with one has no others. `lists` is what
    `ops.lists` gives for the lexicon.
    """
    xp, codes = ops.xp, unit(ops, ops.constant(spelt.hidden))

    def cosines(entries: Array) -> Array:
        keys = lexicon.keys.take(entries, axis=0, mode="clip")[..., :-1].astype(np.float32)
        return xp.where(entries >= 0, ops.dots(keys, codes) / GRID, -2)

    place = xp.searchsorted(lexicon.hashes, spelt.hashes)[..., None]
    own = lexicon.by_hash.take(place, mode="clip")
    is_known = lexicon.hashes.take(place, mode="clip") == spelt.hashes[..., None]
    is_known &= cosines(own) > _SAME_WORD
    # The rivals of a word that is an entry are close to it, so they are in its nearest list.
    probes = xp.where(spelt.has_digit, 0, xp.where(is_known[..., 0], 1, config.reading.probes))
    others = search(
        ops, lexicon, lists, codes.reshape(-1, codes.shape[-1]), probes.reshape(-1), config
    )
    others = others.reshape(*spelt.lengths.shape, config.reading.count)
    is_missing = is_known & ~(others == own).any(axis=-1, keepdims=True)
    last = xp.where(is_missing, own, others[..., -1:])
    placeholder = spelt.has_digit[..., None].astype(np.int32)
    entries = xp.concatenate([others[..., :-1], last, placeholder], axis=-1)
    return Found(
        xp.maximum(entries, 0), cosines(entries), is_known & (entries == own), spelt.lengths
    )
