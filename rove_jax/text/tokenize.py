"""The tokeniser that training, evaluation and `encode` share.

A word is a run of letters, marks and digits, a run of one repeated symbol, or a whole URL.
`word_rules` holds the exceptions, and docs/text.md lists them.
"""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.text import lookalikes
from rove_jax.text.codes import SPACE, join, to_text
from rove_jax.text.edits import Edit, apply_edits, spans_before
from rove_jax.text.markup import html_edits, markdown_edits, may_have_markup
from rove_jax.text.normalize import (
    character_edits,
    compose,
    is_composed,
    original_spans,
    without_sharp_s,
)
from rove_jax.text.pictographs import SKIN_TONES
from rove_jax.text.rules import TextRules, text_rules
from rove_jax.text.shapes import Sheet
from rove_jax.text.word_rules import mark_words, rewrite_and_mark_words

_LONGEST_PLAIN_WORD = 40
# Up to here, slicing out each word is quicker than setting up one split.
_FEW_WORDS = 200
# Dropped from a word, but part of it to the eye.
_MODIFIERS = re.compile(f"[\u0301\ufe0f{SKIN_TONES}]*")
# Setting up arrays is most of the cost of one short text, so the plainest skip them: ASCII words
# with no inner capital and at most one of .,?! after each, and no three lone letters in a row.
_SHORT_TEXT = 300
_PLAIN_TEXT = re.compile(r"(?:(?!\w \w \w\b)[A-Za-z][a-z]*+(?:'[a-z]++)?[.,?!]?(?: |\Z))++")


class Tokens(NamedTuple):
    """The normalised words of several texts, end to end."""

    words: list[str]
    counts: np.ndarray  # (texts,) words in each text

    def by_text(self) -> list[list[str]]:
        words = iter(self.words)
        return [list(itertools.islice(words, count)) for count in self.counts.tolist()]


def tokenize(texts: Sequence[str], rules: TextRules) -> Tokens:
    """
    >>> tokenize(["Don’t <b>STOP</b>!!", ""], text_rules("en")).by_text()
    [["don't", 'stop', '!!'], []]
    """
    if len(texts) == 1 and (words := _plain_words(texts[0], rules)):
        return Tokens(words, np.array([len(words)], np.intp))
    if rules.version == 1:
        composed = list(map(compose, texts))
    else:
        composed = [
            compose(without_sharp_s(_edited(text)[0]))
            if may_have_markup(text) or not (text.isascii() or is_composed(text))
            else text
            for text in texts
        ]
    words, starts, _, sheet = _split(composed, rules)
    firsts = starts.searchsorted(sheet.bounds)
    return Tokens(words, firsts[1:] - firsts[:-1])


def tokenize_with_offsets(text: str, rules: TextRules) -> tuple[list[str], np.ndarray]:
    """The words of one text, and their (words, 2) start and end in the text as given."""
    edited, passes = (text, []) if rules.version == 1 else _edited(text)
    composed = compose(edited if rules.version == 1 else without_sharp_s(edited))
    words, starts, ends, sheet = _split([composed], rules)
    spans = np.stack([sheet.first_positions(starts), sheet.first_positions(ends - 1) + 1], axis=1)
    if not edited.isascii():
        spans = original_spans(edited, composed, spans)
        if rules.version > 1:
            modifiers = (_MODIFIERS.match(edited, end) for end in spans[:, 1].tolist())
            spans[:, 1] = [found.end() for found in modifiers if found]
    for edits in reversed(passes):
        spans = spans_before(edits, spans)
    return words, spans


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


def find_words(codes: np.ndarray, rules: TextRules | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The (words,) starts and ends of the words in normalised codes that end with a space.

    The default rules are the latest, for no language in particular.
    """
    sheet = Sheet(codes, np.array([0, len(codes)]), rules or text_rules(""))
    mark_words(sheet)
    return sheet.words()


def _plain_words(text: str, rules: TextRules) -> list[str]:
    """The words of a short text that no rule touches, and nothing for any other text."""
    if rules.version == 1 or rules.letter_rules or rules.layout_keys:
        return []
    if rules.clitics and "'" in text:
        return []
    if len(text) > _SHORT_TEXT or not _PLAIN_TEXT.fullmatch(text):
        return []
    for mark in ".,?!":
        text = text.replace(mark, " " + mark)
    return text.lower().split()


def _edited(text: str) -> tuple[str, list[list[Edit]]]:
    """The text without markup and ready for `compose`, and the edits of each pass over it."""
    passes = []
    if may_have_markup(text):
        for find_edits in (html_edits, markdown_edits):
            passes.append(find_edits(text))
            text = apply_edits(text, passes[-1])
    if not unicodedata.is_normalized("NFKC", text):
        passes.append(character_edits(text))
        text = apply_edits(text, passes[-1])
    return text, passes


def _split(
    composed: Sequence[str], rules: TextRules
) -> tuple[list[str], np.ndarray, np.ndarray, Sheet]:
    """The words of composed texts, and their (words,) starts and ends on the sheet."""
    sheet = Sheet(*join(composed), rules)
    rewrite_and_mark_words(sheet)
    starts, ends = sheet.words()
    codes = sheet.codes
    if len(starts) <= _FEW_WORDS:
        text = to_text(codes)
        words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    else:
        words = to_text(np.insert(codes, ends[codes[ends] != SPACE], SPACE)).split()
    for number in lookalikes.mixed_words(codes, starts):
        if rules.version == 1:
            words[number] = lookalikes.as_cyrillic(words[number])
        else:
            shapes = sheet.shapes[starts[number] : ends[number]]
            words[number] = lookalikes.in_one_script(words[number], shapes, rules.letters)
    return words, starts, ends, sheet


def is_plain_word(word: str) -> bool:
    """True for letters with marks and inner apostrophes; false for numbers, symbols and URLs."""
    if word.isalpha():
        return len(word) <= _LONGEST_PLAIN_WORD
    categories = {unicodedata.category(character)[0] for character in word.replace("'", "")}
    return len(word) <= _LONGEST_PLAIN_WORD and categories in ({"L"}, {"L", "M"})
