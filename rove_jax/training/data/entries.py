"""Choosing the lexicon's words."""

import collections
from typing import NamedTuple

import numpy as np

from rove_jax.config import Config
from rove_jax.errors import RoveError
from rove_jax.text import languages
from rove_jax.text.codes import lengths_of
from rove_jax.text.emoji import COMMON_EMOJI
from rove_jax.text.noise import add_noise
from rove_jax.text.respelling import plain_key
from rove_jax.text.rules import TextRules
from rove_jax.text.tokenize import is_plain_word, tokenize
from rove_jax.training.data.corpus import Vocabulary
from rove_jax.training.data.word_list import listed_words

_LONGEST_OTHER = 6  # characters, in an entry that is not a plain word
_NUMBER_RARITY = 10  # A number must be this much commoner than a word to be worth an entry.
_EMOJI_FREQUENCY = 3e-6
_BARE_RATE = 0.1  # How often a word is typed without its accents, at most
_UMLAUTS_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MISTYPED_WORDS, _DRAWS = 10_000, 200
# How often a word of five letters is misspelt, at most. Longer words are misspelt far more often.
_ERROR_RATE, _STEEPNESS = 0.005, 7


class Entries(NamedTuple):
    """Commonest first."""

    words: list[str]
    frequencies: np.ndarray  # (words,) shares of running text

    def at(self, places: np.ndarray) -> "Entries":
        return Entries([self.words[place] for place in places.tolist()], self.frequencies[places])


def corpus_words(vocabulary: Vocabulary, config: Config) -> tuple[np.ndarray, Entries]:
    """The corpus's words that may be entries, with their numbers in the vocabulary.

    A saved model lists its entries, so `min_count` also keeps a surname or a password that the
    corpus has once or twice out of it.
    """
    settings, counts = config.targets, vocabulary.counts
    numbers = vocabulary.commonest(2 * settings.max_words, settings.min_count)
    words = vocabulary.words(numbers)
    is_plain = np.array(list(map(is_plain_word, words)), bool)
    is_common = counts[numbers] >= _NUMBER_RARITY * settings.min_count
    kept = np.flatnonzero(is_plain | is_common & (vocabulary.lengths[numbers] <= _LONGEST_OTHER))
    kept = kept[: settings.max_words]
    return numbers[kept], Entries([words[i] for i in kept], counts[numbers[kept]] / counts.sum())


def without_misspellings(entries: Entries, language: str) -> np.ndarray:
    """The places of the entries that are commoner than mistyping other entries would make them.

    Word lists and corpora hold `thier`, and `cok` for `çok`. As entries, they would stay unmended.
    """
    words = list(filter(is_plain_word, entries.words[:_MISTYPED_WORDS]))
    place = {word: number for number, word in enumerate(entries.words)}
    frequencies = entries.frequencies[[place[word] for word in words]]
    rates = np.minimum(_ERROR_RATE * (lengths_of(words) / 5) ** _STEEPNESS, 1)
    expected = np.zeros(len(place) + 1)  # The last is for all that is no entry.
    for seed in range(_DRAWS if words else 0):
        kind = "spelling" if seed % 2 else "typing"
        typed = add_noise(words, 1.0, kind=kind, language=language, seed=seed)
        found = [
            place.get(typo, -1) if typo != word else -1
            for typo, word in zip(typed, words, strict=True)
        ]
        np.add.at(expected, found, frequencies * rates / _DRAWS)
    is_typo = (entries.frequencies <= expected[:-1]) & (lengths_of(entries.words) > 3)
    return np.flatnonzero(~is_typo & ~lacks_accents(entries, language))


def lacks_accents(entries: Entries, language: str) -> np.ndarray:
    """bool (words,): whether each is a far commoner entry typed without the language's accents."""
    letters = languages.language(language).letters
    accented: dict[str, float] = {}
    for word, frequency in zip(entries.words, entries.frequencies.tolist(), strict=True):
        is_native = not letters or set(word) <= {*letters, "'"}
        if is_native and (key := plain_key(word)) != word:
            accented.setdefault(key, frequency)
            if "ä" in letters:
                accented.setdefault(word.translate(_UMLAUTS_SPELT_OUT), frequency)
    return entries.frequencies < _BARE_RATE * np.array([accented.get(w, 0) for w in entries.words])


def require_words(entries: Entries, config: Config) -> None:
    if len(entries.words) < 2:
        raise RoveError(
            f"The corpus has fewer than two words that occur {config.targets.min_count} times. "
            "Give more text, or lower targets.min_count."
        )


def with_word_list(corpus: Entries, rules: TextRules, limit: int) -> Entries:
    """Adds the common emoji and, if it has the language, the words of the `wordfreq` package."""
    listed: collections.defaultdict[str, float] = collections.defaultdict(float)
    shares = listed_words(rules.language, 2 * limit)
    for share, pieces in zip(shares.values(), tokenize(list(shares), rules).by_text(), strict=True):
        if len(pieces) == 1 and is_plain_word(pieces[0]):
            listed[pieces[0]] += share
    # Each source has half the say. The list has only plain words, so it has none on the rest.
    mixed = collections.defaultdict(float, {word: share / 2 for word, share in listed.items()})
    for word, share in zip(corpus.words, corpus.frequencies.tolist(), strict=True):
        mixed[word] += share / 2 if listed and is_plain_word(word) else share
    for emoji in COMMON_EMOJI:
        mixed[emoji] = max(mixed[emoji], _EMOJI_FREQUENCY)
    words = sorted(mixed, key=lambda word: -mixed[word])[:limit]
    return Entries(words, np.array([mixed[word] for word in words]))


def file_entries(words: list[str], vocabulary: Vocabulary) -> tuple[np.ndarray, Entries]:
    """The order in which a teacher file's words become entries, and those entries.

    Such files list common words first, so Zipf's law gives a frequency where the corpus has none.
    """
    numbers = vocabulary.commonest(1_000_000)
    counts = dict(zip(vocabulary.words(numbers), vocabulary.counts[numbers].tolist(), strict=True))
    seen = np.array([counts.get(word, 0) for word in words]) / vocabulary.counts.sum()
    frequencies = np.maximum(seen, zipf(len(words)) / 2)
    order = (-frequencies).argsort(kind="stable")
    return order, Entries(words, frequencies).at(order)


def zipf(count: int) -> np.ndarray:
    """The usual frequencies of a language's commonest words."""
    return 0.1 / (np.arange(count) + 3)
