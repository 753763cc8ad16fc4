"""Text as folded codes beside one byte a character that tells what sort it is: its shape.

`Wi-Fi 6` has the shape `Aa-Aa 0`. Rules are patterns over shapes, so they hold for every script,
and a rule whose shape is absent costs one scan of memory. They say where words lie by changing
shapes, and `Sheet.words` then finds all words at once.

    a A   Latin letter               e   emoji, or the start of a sequence
    b B   other letter with case     f   half of a flag
    0     digit                      j   zero-width joiner
    o     any other part of a word   n   tag, as in the flag of Wales
    O     the same, starting a word  k   keycap
    u     part of a URL              E   the rest of an emoji sequence
    i     invisible, to be dropped   z   zero-width space
    @     @, ! or $                  s   acute accent that no letter absorbed
    ~     symbol outside ASCII

A blank is a space, and any other ASCII symbol is itself.
"""

import functools
import unicodedata

import numpy as np

from rove_jax.text.codes import SPACE, CharacterTable, to_text
from rove_jax.text.normalize import INVISIBLE, fold
from rove_jax.text.pictographs import FLAG_LETTERS, SKIN_TONES, is_emoji
from rove_jax.text.rules import TextRules

_CODE_BITS = 24
_BY_CONTEXT = {"\u200d": "j", "\u200b": "z", "\u0301": "s", "\u20e3": "k"}
_TATWEEL = "\u0640"
_DASHES = "\u2012\u2013\u2014\u2015\u2212\x96\x97"

# Neighbours of one kind form a word, unless the second has the bit that starts one.
_BLANK, _WORDLIKE, _SYMBOL, _EMOJI, _STARTS = range(5)
_KIND_OF = {
    " ": _BLANK,
    **dict.fromkeys("aAbB0ouijnksz", _WORDLIKE),
    "O": _WORDLIKE | _STARTS,
    "E": _EMOJI,
    **dict.fromkeys("ef", _EMOJI | _STARTS),
}
_KINDS = bytes(_KIND_OF.get(chr(shape), _SYMBOL) for shape in range(256))


def _shape(character: str, folded: str) -> str:
    if folded == chr(INVISIBLE):
        return "i"
    if folded.isdecimal():
        return "0"
    if unicodedata.category(folded)[0] not in "LMN":
        if folded in "@!$":
            return "@"
        return folded if folded.isascii() and character not in _DASHES else "~"
    if not folded.islower():
        return "o"
    shape = "a" if unicodedata.name(folded, "").startswith("LATIN") else "b"
    return shape.upper() if character.isupper() else shape


def _read(character: str, version: int, letter_rules: dict[str, str]) -> tuple[str, str]:
    """A composed character's folded form and its shape."""
    folded = letter_rules.get(character) or chr(fold(character))
    if version == 1:
        return folded, "o" if character == "_" else _shape(character, folded)
    if character in _BY_CONTEXT:
        return character, _BY_CONTEXT[character]
    if "\U000e0020" <= character <= "\U000e007f":
        return character, "n"
    if character in SKIN_TONES or character == _TATWEEL:
        return folded, "i"
    if is_emoji(character):
        return character, "f" if character in FLAG_LETTERS else "e"
    return folded, _shape(character, folded)


@functools.cache
def _table(version: int, letter_rules: str) -> CharacterTable:
    """One look-up gives both: the shape, above the folded code."""
    replacements = dict(rule.split(">") for rule in letter_rules.split())

    def packed(character: str) -> int:
        folded, shape = _read(character, version, replacements)
        return ord(shape) << _CODE_BITS | ord(folded)

    return CharacterTable(packed)


class Sheet:
    """Texts end to end, each followed by a space, for rules to work on."""

    def __init__(self, codes: np.ndarray, bounds: np.ndarray, rules: TextRules) -> None:
        """Takes (characters,) composed codes and the (texts + 1,) bounds between texts."""
        self.rules, self.bounds = rules, bounds
        self.codes = _table(rules.version, rules.letter_rules)(codes)
        self.shapes = bytearray((self.codes >> _CODE_BITS).astype(np.uint8).data)
        self.codes &= (1 << _CODE_BITS) - 1
        self._dropped: list[np.ndarray] = []

    def text(self, start: int, end: int) -> str:
        return to_text(self.codes[start:end])

    def mark(self, start: int, end: int, shape: bytes) -> None:
        self.shapes[start:end] = shape * (end - start)

    def blank(self, position: int) -> None:
        self.codes[position] = self.shapes[position] = SPACE

    def hide(self, position: int) -> None:
        self.shapes[position] = ord("i")

    def drop_hidden(self) -> None:
        if b"i" in self.shapes:
            is_hidden = np.frombuffer(self.shapes, np.uint8) == ord("i")
            dropped = is_hidden.nonzero()[0]
            self.codes, self.shapes = self.codes[~is_hidden], self.shapes.replace(b"i", b"")
            self.bounds = self.bounds - dropped.searchsorted(self.bounds)
            self._dropped.append(dropped)

    def first_positions(self, positions: np.ndarray) -> np.ndarray:
        """Where the characters at these positions lay before any were dropped."""
        for dropped in reversed(self._dropped):
            places = dropped - np.arange(len(dropped))
            positions = positions + places.searchsorted(positions, "right")
        return positions

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """The (words,) starts and ends."""
        kinds = np.frombuffer(self.shapes.translate(_KINDS), np.uint8)
        breaks = np.ones(len(kinds), bool)
        np.not_equal(kinds[1:], kinds[:-1] & (_STARTS - 1), out=breaks[1:])
        breaks[1:] |= (kinds[1:] == _SYMBOL) & (self.codes[1:] != self.codes[:-1])
        visible = kinds != _BLANK
        return (breaks & visible).nonzero()[0], (breaks[1:] & visible[:-1]).nonzero()[0] + 1
