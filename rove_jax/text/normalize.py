"""One spelling for characters that a reader takes to be the same."""

import functools
import unicodedata

import numpy as np

from rove_jax.text.codes import SPACE, CharacterTable, bounds_of, to_codes

INVISIBLE = 0

# U+0091 and U+0092 are windows-1252 quotes that were once decoded as Latin-1.
_LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201b\u02bc\u2032`\x91\x92", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\xab\xbb\x93\x94", '"'),
    **dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2212\x96\x97", "-"),
    "İ": "i",
}
_BY_LANGUAGE = {"tr": {"I": "ı"}, "az": {"I": "ı"}, "ru": {"ё": "е", "Ё": "е"}}
# Stress marks, and the dot that `"İ".lower()` leaves behind, where no letter absorbed them.
_STRAY_MARKS = "\u0301\u0307\u034f"

_decomposed_length = CharacterTable(lambda character: len(unicodedata.normalize("NFKD", character)))


def compose(text: str) -> str:
    """The part of normalising that can change a text's length: Unicode's NFKC."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _mend_apostrophes(text))


def _mend_apostrophes(text: str) -> str:
    # NFKC would turn an acute accent typed as an apostrophe into a space and a mark.
    return text.replace("\xb4", "'")


@functools.cache
def folding(language: str) -> CharacterTable:
    """Maps composed codes to lower case, blanks to `SPACE` and what has no shape to `INVISIBLE`."""
    special = _LOOKALIKES | _BY_LANGUAGE.get(language, {})

    def fold(character: str) -> int:
        if character in special:
            return ord(special[character])
        category = unicodedata.category(character)
        if character.isspace() or category == "Cc":
            return SPACE
        if category == "Cs":
            return 0xFFFD
        is_selector = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
        if category == "Cf" or is_selector or character in _STRAY_MARKS:
            return INVISIBLE
        cases = (character.casefold(), character.lower(), character)
        return ord(next(case for case in cases if len(case) == 1))

    return CharacterTable(fold)


def original_spans(text: str, spans: np.ndarray) -> np.ndarray:
    """Turns (words, 2) spans of `compose(text)` into spans of `text`.

    Both strings have the same full decomposition, whose length adds up character by character,
    so positions in it serve as common coordinates.
    """
    original = bounds_of(_decomposed_length(to_codes(_mend_apostrophes(text))))
    composed = bounds_of(_decomposed_length(to_codes(compose(text))))
    starts = np.searchsorted(original, composed[spans[:, 0]], "right") - 1
    return np.stack([starts, np.searchsorted(original, composed[spans[:, 1]])], axis=1)
