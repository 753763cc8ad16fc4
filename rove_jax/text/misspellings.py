"""How people misspell a word that they know by its sound, by the rules of their language."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes
from rove_jax.text.languages import language
from rove_jax.text.sounds import VOWELS, like_letters, sound

_LONGEST_PATTERN = 4  # At 16 bits a character, a pattern is one 64-bit number.


class Edits(NamedTuple):
    """Each replaces the `lengths` characters from one of `starts` with some of `added`."""

    starts: np.ndarray
    lengths: np.ndarray
    added: np.ndarray  # (characters,) the replacements end to end
    added_lengths: np.ndarray


def _expanded(line: str) -> str:
    """`"lm: *>**"` gives `"l>ll m>mm"`."""
    letters, _, rules = line.rpartition(": ")
    return " ".join(rules.replace("*", letter) for letter in letters) or rules


def _parsed(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for rule in " ".join(map(_expanded, lines)).split():
        first, way, second = re.split("([>=])", rule)
        yield first, second
        if way == "=":
            yield "_" * first.startswith("_") + second.strip("_") + "_" * first.endswith("_"), first


def _guessed(letters: str) -> Iterator[tuple[str, str]]:
    """Like letters confused, vowels and marks left out, and consonants doubled or not."""
    likes = like_letters(letters)
    yield from [("'", "")] * 4
    for letter in (letter for letter in letters if ord(letter) < 0xFFFF):
        is_vowel = sound(letter)[2] == VOWELS or not letter.isalpha()
        yield from ((letter, other) for other in likes.get(letter, ""))
        yield letter, "" if is_vowel else 2 * letter
        yield from [(2 * letter, letter)] * 4


def _key(pattern: str) -> int:
    return sum(ord(c) << 16 * place for place, c in enumerate(pattern.replace("_", " ")))


class Misspellings:
    def __init__(self, code: str, letters: str) -> None:
        listed = language(code).misspellings
        rules = sorted(_parsed(listed) if listed else _guessed(letters), key=lambda r: _key(r[0]))
        patterns, replacements = [old for old, _ in rules], [new.strip("_") for _, new in rules]
        self._keys = np.array([_key(pattern) for pattern in patterns], np.uint64)
        self._skips = np.array([pattern.startswith("_") for pattern in patterns], int)
        self._lengths = lengths_of([pattern.strip("_") for pattern in patterns])
        self._added, self._added_lengths = to_codes("".join(replacements)), lengths_of(replacements)

    def draw(
        self, codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> Edits:
        """One edit for each of these words that a rule fits, drawn evenly from all that fit it.

        In `codes`, everything between words is a space.
        """
        at, word = ranges(starts - 1, lengths + 1), np.repeat(np.arange(len(starts)), lengths + 1)
        places = np.arange(_LONGEST_PATTERN)
        window = np.minimum(codes.take(at[:, None] + places, mode="wrap"), 0xFFFF)
        # The keys of the patterns of one to four characters that start at each place.
        keys = np.cumsum((window << 16 * places).astype(np.uint64), axis=1).ravel()
        first, last = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        rules, sites = ranges(first, last - first), np.repeat(np.arange(len(keys)), last - first)
        sites //= _LONGEST_PATTERN
        # A word never vanishes, so that every noisy word has a clean one and the reverse.
        fits = self._lengths[rules] - self._added_lengths[rules] < lengths[word[sites]]
        rules, sites = rules[fits], sites[fits]
        counts = np.bincount(word[sites])
        counts = counts[counts > 0]
        chosen = bounds_of(counts)[:-1] + rng.integers(counts)
        rule = rules[chosen]
        added = ranges(bounds_of(self._added_lengths)[rule], self._added_lengths[rule])
        return Edits(
            at[sites[chosen]] + self._skips[rule],
            self._lengths[rule],
            self._added[added],
            self._added_lengths[rule],
        )


misspellings = functools.lru_cache(maxsize=32)(Misspellings)
