"""What the matcher knows of single words: their n-grams, their spelling codes, how they begin."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rove_jax.serving.matching.rows import sparse_rows
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import SavedModel, spell_words
from rove_jax.text.codes import SPACE, lengths_of, to_codes

_WORDS_AT_ONCE = 2048
_CODE_POINT_BITS = 21
_UNRELATED = 0.5  # Codes with a lower cosine are those of different words.
_is_number = re.compile(r"\d[\d\W]*").fullmatch


class Spellings(NamedTuple):
    codes: np.ndarray  # (words, width) of length 1; zero for a number, which has no misspelling
    starts: np.ndarray  # uint64 (words,) a byte for each of the first letters; a number's hash
    masks: np.ndarray  # uint64 (words,) the bytes of `starts` that the word fills


def spellings_of(words: Sequence[str], model: SavedModel) -> Spellings:
    codes = np.empty((len(words), model.config.input_width), np.float32)
    # Without a lexicon nothing trains codes apart, and all of them share a large part.
    shared = 0 if model.index or not model.words else _codes(model.words[:1000], model).mean(axis=0)
    for first in range(0, len(words), _WORDS_AT_ONCE):
        part = slice(first, first + _WORDS_AT_ONCE)
        codes[part] = unit(_codes(words[part], model) - shared)
    codes[[bool(_is_number(word)) for word in words]] = 0
    starts = list(map(_start, words))
    masks = [b"\xff" * len(start) for start in starts]
    return Spellings(codes, *(np.array(x, "S8").view(np.uint64) for x in (starts, masks)))


def likeness(cosines: np.ndarray) -> np.ndarray:
    """From the (...) cosines of two words' codes: 1 for the same word, and 0 for different ones."""
    return (np.maximum(cosines - _UNRELATED, 0) / (1 - _UNRELATED)) ** 2


def ngrams_of(words: Sequence[str]) -> tuple[np.ndarray, csr_array]:
    """The sorted int64 (n-grams,) keys of all 2- and 3-grams, and their (words, n-grams) counts.

    A word has a space at each end: "to" holds " t", "to", "o ", " to" and "to ".
    """
    codes = to_codes(" ".join(["", *words, " "])).astype(np.int64)
    pairs = codes[:-2] << _CODE_POINT_BITS | codes[1:-1]
    triples = pairs << _CODE_POINT_BITS | codes[2:]
    lengths = lengths_of(words)
    size = lengths.sum() + len(words)
    keys = np.stack([pairs, -triples], axis=1)[:size]
    exists = np.stack([np.ones(size, bool), codes[1 : size + 1] != SPACE], axis=1)
    keys, columns = np.unique(keys[exists], return_inverse=True)
    counts = sparse_rows(np.ones(len(columns)), columns, 2 * lengths + 1, len(keys))
    counts.sum_duplicates()
    return keys, counts


def _codes(words: Sequence[str], model: SavedModel) -> np.ndarray:
    return spell_words(model.params, model.config, model.alphabet, words).hidden


def _start(word: str) -> bytes:
    if _is_number(word):  # No word begins with the byte 0, so a number begins only itself.
        return b"\0" + hashlib.blake2b(word.encode(errors="replace"), digest_size=7).digest()
    return word[:8].encode("utf-32-le", "surrogatepass")[::4]
