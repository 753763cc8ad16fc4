"""The tokeniser that training, evaluation and `encode` share.

A word is a run of letters, marks and digits (with any apostrophes inside it), a run of one
repeated symbol, or a whole URL.
"""

import collections
import itertools
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.text.codes import SPACE, CharacterTable, join, ranges, to_codes, to_text
from rove_jax.text.normalize import INVISIBLE, compose, folding, original_spans
from rove_jax.text.rules import TextRules

_LONGEST_PLAIN_WORD = 40
_BLANK, _WORDLIKE, _SYMBOL = range(3)
_LATIN_TWINS = dict(zip("abcehkmoptxy", "авсенкмортху", strict=True))
_CYRILLIC, _TWIN, _OTHER_LATIN = 1, 2, 4


def _kind(character: str) -> int:
    if character == " ":
        return _BLANK
    is_wordlike = unicodedata.category(character)[0] in "LMN" or character == "_"
    return _WORDLIKE if is_wordlike else _SYMBOL


def _script(character: str) -> int:
    if "\u0400" <= character <= "\u04ff":
        return _CYRILLIC
    return _TWIN if character in _LATIN_TWINS else _OTHER_LATIN * ("a" <= character <= "z")


_kinds = CharacterTable(_kind)
_scripts = CharacterTable(_script)
_to_cyrillic = CharacterTable(lambda character: ord(_LATIN_TWINS.get(character, character)))


class Tokens(NamedTuple):
    """The normalised words of several texts, end to end."""

    words: list[str]
    counts: np.ndarray  # (texts,) words in each text

    def by_text(self) -> list[list[str]]:
        words = iter(self.words)
        return [list(itertools.islice(words, count)) for count in self.counts.tolist()]


def tokenize(texts: Sequence[str], rules: TextRules) -> Tokens:
    """
    >>> tokenize(["Don’t STOP!!", ""], TextRules(1, "en")).by_text()
    [["don't", 'stop', '!!'], []]
    """
    words, spans, bounds = _tokenize(texts, rules)
    return Tokens(words, np.diff(np.searchsorted(spans[0], bounds)))


def tokenize_with_offsets(text: str, rules: TextRules) -> tuple[list[str], np.ndarray]:
    """The words of one text, and their (words, 2) start and end in the text as given."""
    words, spans, _ = _tokenize([text], rules)
    return words, original_spans(text, np.stack(spans, axis=1))


def normalize_words(tokens: Sequence[str], rules: TextRules) -> list[str]:
    """Normalises a caller's own tokens without splitting them. An invisible token becomes ""."""
    return ["".join(pieces) for pieces in tokenize(tokens, rules).by_text()]


def number_words(
    words: Sequence[str], known: collections.defaultdict[str, int] | None = None
) -> tuple[list[str], np.ndarray]:
    """The words not yet `known`, each once, and the (words,) numbers, by first arrival."""
    numbers = collections.defaultdict(itertools.count().__next__) if known is None else known
    before = len(numbers)
    index = np.fromiter(map(numbers.__getitem__, words), np.int32, len(words))
    return list(itertools.islice(reversed(numbers), len(numbers) - before))[::-1], index


def find_words(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (words,) starts and ends of the words in normalised codes that end with a space."""
    kinds = _kinds(codes).astype(np.int8)
    marks = np.flatnonzero(codes == ord("'"))
    kinds[marks[(kinds[marks - 1] == _WORDLIKE) & (kinds[marks + 1] == _WORDLIKE)]] = _WORDLIKE
    kinds[_url_positions(codes)] = _WORDLIKE
    breaks = np.ones(len(codes) + 1, bool)
    breaks[1:-1] = (kinds[1:] != kinds[:-1]) | ((kinds[1:] == _SYMBOL) & (codes[1:] != codes[:-1]))
    visible = kinds != _BLANK
    return np.flatnonzero(breaks[:-1] & visible), np.flatnonzero(breaks[1:] & visible) + 1


def _url_positions(codes: np.ndarray) -> np.ndarray:
    """Left to split at each slash and dot, one link would outvote the sentence around it."""
    found = np.concatenate([_find(codes, "://"), _find(codes, ".www", step=-1)])
    if not len(found):
        return found
    blanks = np.append(-1, np.flatnonzero(codes == SPACE))
    after = np.unique(np.searchsorted(blanks, found))
    starts = blanks[after - 1] + 1
    return ranges(starts, blanks[after] - starts)


def _find(codes: np.ndarray, pattern: str, step: int = 1) -> np.ndarray:
    found = np.flatnonzero(codes == ord(pattern[0]))
    for distance, code in enumerate(to_codes(pattern[1:]), 1):
        if len(found):
            found = found[codes.take(found + step * distance, mode="wrap") == code]
    return found


def _mend_mixed_scripts(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Makes a word wholly Cyrillic if its only Latin letters look like Cyrillic ones."""
    if len(starts) and codes.max() >= 0x400:
        mixed = np.bitwise_or.reduceat(_scripts(codes), starts) == _CYRILLIC | _TWIN
        positions = ranges(starts[mixed], (ends - starts)[mixed])
        codes[positions] = _to_cyrillic(codes[positions])


def _tokenize(
    texts: Sequence[str], rules: TextRules
) -> tuple[list[str], tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The words, their starts and ends in the joined composed texts, and the texts' bounds."""
    codes, bounds = join([compose(text) for text in texts])
    codes = folding(rules.language)(codes)
    kept = None
    if not codes.all():
        kept = np.flatnonzero(codes != INVISIBLE)
        codes = codes[kept]
    starts, ends = find_words(codes)
    _mend_mixed_scripts(codes, starts, ends)
    words = to_text(np.insert(codes, ends[codes[ends] != SPACE], SPACE)).split()
    return words, (starts, ends) if kept is None else (kept[starts], kept[ends - 1] + 1), bounds


def is_plain_word(word: str) -> bool:
    """True for letters with marks and inner apostrophes; false for numbers, symbols and URLs."""
    if word.isalpha():
        return len(word) <= _LONGEST_PLAIN_WORD
    categories = {unicodedata.category(character)[0] for character in word.replace("'", "")}
    return len(word) <= _LONGEST_PLAIN_WORD and categories in ({"L"}, {"L", "M"})
