"""Texts in the form in which they are compared, weighted by what is rare among the candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rove_jax.io.overlap import in_threads
from rove_jax.serving.matching.bags import bags_of
from rove_jax.serving.matching.rows import best_first, only, row_numbers, with_values
from rove_jax.serving.matching.spellings import Spellings, ngrams_of, spellings_of
from rove_jax.serving.saved import SavedModel

_SOUGHT_WORDS = 32  # Seeking all the words of a long text in another would take quadratic time.
_TEXTS_AT_ONCE = 8192


class Frequencies(NamedTuple):
    """How many of the candidates hold each word and each n-gram."""

    texts: int
    word_numbers: dict[str, int]
    words: np.ndarray  # (words,)
    ngram_keys: np.ndarray  # int64 (n-grams,), sorted
    ngrams: np.ndarray  # (n-grams,)


class Profile(NamedTuple):
    """A text's TF-IDF vector is its row of `bags @ ngrams`, a product too large to keep."""

    bags: csr_array  # (texts, words), scaled so that those vectors have length 1
    ngrams: csr_array  # (words, the candidates' n-grams and one column for all others)
    shares: csr_array  # (texts, words) each word's part in the evidence of words; rows sum to 1
    spellings: Spellings
    vectors: np.ndarray  # (texts, dim) of length 1; zero for a text with no words

    @property
    def sizes(self) -> np.ndarray:
        """(texts,) numbers of distinct words."""
        return np.diff(self.bags.indptr)


def profile_of(
    texts: Sequence[str], vectors: np.ndarray, model: SavedModel, among: Frequencies | None = None
) -> tuple[Profile, Frequencies]:
    """Takes over the texts' (texts, dim) unit vectors. With no `among`, they are the candidates."""
    words, bags = bags_of(texts, model.rules)
    keys, ngrams = ngrams_of(words)
    if among is None:
        holders = np.bincount(bags.indices, minlength=len(words))
        # A text in which two words hold an n-gram counts twice. That spares a pass over the texts.
        ngram_holders = np.minimum(holders @ (ngrams > 0), len(texts))
        numbers = {word: number for number, word in enumerate(words)}
        among = Frequencies(len(texts), numbers, holders, keys, ngram_holders)

    def rarity(holders: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The smoothed inverse document frequency. A place past the end is held by no text."""
        return np.log((1 + among.texts) / (1 + np.append(holders, 0)[places])).astype("f") + 1

    columns = _places(keys, among.ngram_keys)
    ngrams.data *= rarity(among.ngrams, columns)[ngrams.indices]
    unit_bags = with_values(bags, bags.data / _lengths(bags, ngrams)[row_numbers(bags)])
    parts = ngrams.data, columns[ngrams.indices], ngrams.indptr
    ngrams = csr_array(parts, (len(words), len(among.ngram_keys) + 1))

    known = np.array([among.word_numbers.get(word, len(among.words)) for word in words], int)
    shares = with_values(bags, bags.data * rarity(among.words, known)[bags.indices] ** 2)
    if np.diff(shares.indptr).max(initial=0) > _SOUGHT_WORDS:
        shares = only(shares, best_first(row_numbers(shares), shares.data, _SOUGHT_WORDS))
    shares.data /= shares.sum(axis=1)[row_numbers(shares)]
    vectors[np.diff(bags.indptr) == 0] = 0  # Punctuation alone has a vector, but matches nothing.
    return Profile(unit_bags, ngrams, shares, spellings_of(words, model), vectors), among


def _places(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """int32 (keys,) places in the sorted (known,) keys, or just past their end."""
    places = known.searchsorted(keys).astype(np.int32)
    places[np.append(known, 0)[places] != keys] = len(known)
    return places


def _lengths(bags: csr_array, ngrams: csr_array) -> np.ndarray:
    """The (texts,) lengths of the rows of `bags @ ngrams`."""
    squares = np.empty(bags.shape[0], np.float32)

    def measure(first: int) -> None:
        part = slice(first, first + _TEXTS_AT_ONCE)
        vectors = bags[part] @ ngrams
        vectors.data **= 2
        squares[part] = vectors.sum(axis=1)

    in_threads(measure, range(0, len(squares), _TEXTS_AT_ONCE))
    return np.sqrt(squares)
