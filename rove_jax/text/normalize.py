"""One spelling for characters that a reader takes to be the same."""

import functools
import re
import unicodedata
from typing import Literal

import numpy as np

from rove_jax.text.codes import SPACE, CharacterTable, bounds_of, to_codes, to_text
from rove_jax.text.edits import Edit

INVISIBLE = 0

# U+0091 and U+0092 are windows-1252 quotes that were once decoded as Latin-1.
_LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201b\u02bc\u2032`\x91\x92", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\xab\xbb\x93\x94", '"'),
    **dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2212\x96\x97", "-"),
    "İ": "i",
}
# Stress marks, and the dot that `"İ".lower()` leaves behind, where no letter absorbed them.
_STRAY_MARKS = "\u0301\u0307\u034f"

_decomposed_length = CharacterTable(
    lambda character: len(unicodedata.normalize("NFKD", without_sharp_s(character)))
)
_combining_class = CharacterTable(unicodedata.combining)

# The standard library orders a run of marks in quadratic time, which is harmless up to here.
_SHORT_TEXT = 256
# NFKC leaves ASCII, the common accented letters and Cyrillic as they are.
_MAY_CHANGE = re.compile("[^\0-\x7f\xc0-\u0131\u0400-\u04ff]")


def unicode_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    """`unicodedata.normalize`, in linear time however long a run of marks is."""
    if len(text) <= _SHORT_TEXT:
        return unicodedata.normalize(form, text)
    if unicodedata.is_normalized(form, text):
        return text
    apart: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"
    pieces = (text[start : start + _SHORT_TEXT] for start in range(0, len(text), _SHORT_TEXT))
    codes = to_codes("".join(unicodedata.normalize(apart, piece) for piece in pieces))
    classes = _combining_class(codes)
    order = np.argsort(np.cumsum(classes == 0) * 256 + classes, kind="stable")
    return unicodedata.normalize(form, to_text(codes[order]))


def compose(text: str) -> str:
    """The part of normalising that can change a text's length: Unicode's NFKC."""
    return text if text.isascii() else unicode_form("NFKC", _mend_apostrophes(text))


def _mend_apostrophes(text: str) -> str:
    # NFKC would turn an acute accent typed as an apostrophe into a space and a mark.
    return text.replace("\xb4", "'")


def without_sharp_s(text: str) -> str:
    return text.replace("ß", "ss").replace("ẞ", "SS")


def is_composed(text: str) -> bool:
    """Whether `character_edits`, `without_sharp_s` and `compose` all have nothing to do."""
    return "ß" not in text and "ẞ" not in text and unicodedata.is_normalized("NFKC", text)


@functools.lru_cache(maxsize=4096)
def _spelt_out(character: str, follows_digit: bool) -> str | None:
    """A replacement for a character that NFKC would run into its neighbour or break into words."""
    composed = compose(character)
    if composed == character:
        return None
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind == "<fraction>":
        return f" {composed.replace(chr(0x2044), '/').rstrip('/')} "
    if character in "™℠№" or (kind == "<circle>" and composed.isdigit()):
        return f" {composed} "
    if kind in ("<super>", "<sub>") and follows_digit and composed.isdigit():
        return f" {composed}"
    wordlike = "".join(c for c in composed if unicodedata.category(c)[0] in "LMN")
    if len(set(composed.strip())) > 1 and wordlike != composed.strip():
        return f" {wordlike or composed[-1]} "
    return None


def character_edits(text: str) -> list[Edit]:
    """Keeps the likes of ½, ² and ™ one word of their own."""
    edits = []
    for found in _MAY_CHANGE.finditer(text):
        start, end = found.span()
        if replacement := _spelt_out(found[0], text[start - 1 : start].isdecimal()):
            edits.append((start, end, replacement))
    return edits


def fold(character: str) -> int:
    """A composed character's code in lower case: `SPACE` if blank, `INVISIBLE` if shapeless."""
    if character in _LOOKALIKES:
        return ord(_LOOKALIKES[character])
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


def original_spans(text: str, composed: str, spans: np.ndarray) -> np.ndarray:
    """Turns (words, 2) spans of the composed text, with or without its ß, into spans of `text`.

    Both strings have the same full decomposition, whose length adds up character by character,
    so positions in it serve as common coordinates.
    """
    before = bounds_of(_decomposed_length(to_codes(_mend_apostrophes(text))))
    common = bounds_of(_decomposed_length(to_codes(composed)))[spans]
    starts = np.searchsorted(before, common[:, 0], "right") - 1
    return np.stack([starts, np.searchsorted(before, common[:, 1])], axis=1)
