"""What joins characters into a word and what parts them, as patterns over `shapes`.

Every pattern starts with a fixed shape or is only tried near one, and none backtracks further
than a few characters.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rove_jax.text.codes import to_text
from rove_jax.text.shapes import Sheet

Match = re.Match[bytes]

_LONGEST_JOINED_PART = 2  # Of a hyphenated word: wi-fi, e-mail.
_LEAST_MEAN_PART = 3  # Of a camelCase name. Shorter parts are sTuDlY caps or slips.
_LONGEST_BRAND = 13  # Two capitalised parts up to this long are one word: YouTube, McDonald.
_SPELT_OUT = 5  # Spaced letters, where those that are no word by themselves count twice.

_URL_SIGNS = {
    1: [re.compile("://"), re.compile(r"\.(?<=www\.)")],
    2: [re.compile("://"), re.compile(r"\.(?<=\bwww\.)\w")],
}
# Thai, Lao, Burmese and Khmer have no other way to part words.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")


@functools.cache
def _compile(pattern: str) -> re.Pattern[bytes]:
    """L is a letter with case, U a capital, l a small letter and W any part of a word."""
    for name, shapes in {"L": "aAbB", "U": "AB", "l": "ab", "W": "aAbB0oO"}.items():
        pattern = pattern.replace(name, shapes)
    return re.compile(pattern.encode())


def _stretches(
    sheet: Sheet, sign: re.Pattern, within: str | bytearray
) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch between blanks that holds the sign."""
    end = 0
    while found := sign.search(within, end):
        start = sheet.shapes.rfind(b" ", 0, found.start()) + 1
        end = sheet.shapes.find(b" ", found.start())
        yield start, end


class _Rule(NamedTuple):
    clue: int  # A shape without which the rule has nothing to do, and is not even compiled.
    sign: str  # Starts with the clue, which makes it quick to find.
    pattern: str  # Looked for around each sign, if the sign is not enough.
    action: Callable[[Sheet, Match], None]


def _rule(action: Callable[[Sheet, Match], None], sign: str, pattern: str = "") -> _Rule:
    return _Rule(ord(sign.lstrip("\\")[0]), sign, pattern, action)


def _apply(sheet: Sheet, rules: Iterable[_Rule]) -> None:
    shapes = sheet.shapes
    for rule in rules:
        if rule.clue not in shapes:
            continue
        if rule.pattern:
            for start, end in _stretches(sheet, _compile(rule.sign), shapes):
                for found in _compile(rule.pattern).finditer(shapes, start, end):
                    rule.action(sheet, found)
        else:
            for found in _compile(rule.sign).finditer(shapes):
                rule.action(sheet, found)


def _positions(found: Match, shapes: bytes) -> list[int]:
    return [at for at, shape in enumerate(found[0], found.start()) if shape in shapes]


def _join(sheet: Sheet, found: Match) -> None:
    sheet.mark(*found.span(), b"o")


def _blank(sheet: Sheet, found: Match) -> None:
    sheet.blank(found.start())


def _hide(sheet: Sheet, found: Match) -> None:
    sheet.hide(found.start())


def _mark_urls(sheet: Sheet) -> None:
    """Left to split at each slash and dot, one link would outvote the sentence around it."""
    if b"." in sheet.shapes or b"/" in sheet.shapes:
        text = to_text(sheet.codes)
        for sign in _URL_SIGNS[sheet.rules.version]:
            for start, end in _stretches(sheet, sign, text):
                sheet.mark(start, end, b"u")


def _emoji_sequence(sheet: Sheet, found: Match) -> None:
    sheet.mark(found.start() + 1, found.end(), b"E")


def _keycap(sheet: Sheet, found: Match) -> None:
    sheet.shapes[found.start() - 1 : found.end()] = b"eE"


def _zero_width_space(sheet: Sheet, found: Match) -> None:
    at = found.start()
    if _UNSPACED_SCRIPT.search(sheet.text(max(at - 1, 0), at + 2)):
        sheet.blank(at)
    else:
        sheet.hide(at)


def _abbreviation(sheet: Sheet, found: Match) -> None:
    for at in _positions(found, b"."):
        if at == found.end() - 1:
            sheet.blank(at)
        else:
            sheet.hide(at)


@functools.cache
def _clitics(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _elision(sheet: Sheet, found: Match) -> None:
    """As one word, each noun would need an entry for l'homme and another for d'homme."""
    if sheet.text(*found.span()) in _clitics(sheet.rules.clitics):
        sheet.blank(found.end() - 1)


def _hyphenated(sheet: Sheet, found: Match) -> None:
    """A lexicon can split a word that it does not know, but cannot join two that it does."""
    sizes = [len(part) for part in found[0].split(b"-")]
    is_one_word = min(sizes) <= _LONGEST_JOINED_PART if len(sizes) == 2 else max(sizes) == 1
    has_digits = b"0" in found[0]
    is_clitic = sheet.text(found.end() - sizes[-1] - 1, found.end()) in _clitics(
        sheet.rules.clitics
    )
    for at in _positions(found, b"-"):
        if is_one_word and not has_digits and not is_clitic:
            sheet.hide(at)
        elif sheet.shapes[at - 1 : at + 2] != b"0-0":
            sheet.blank(at)


_CAMEL_PART = "[U]?[l]++|(?:[U](?![l]))++"


def _camel_case(sheet: Sheet, found: Match) -> None:
    parts = _compile(_CAMEL_PART).findall(found[0])
    size = found.end() - found.start()
    if min(map(len, parts)) < 2 or size < _LEAST_MEAN_PART * len(parts):
        return
    if len(parts) == 2 and parts[0].istitle() and size <= _LONGEST_BRAND:
        return
    at = found.start()
    starts = []
    for before, part in itertools.pairwise(parts):
        # A small letter has slipped in among capitals.
        if before.isupper() and len(part) == 2:
            return
        at += len(before)
        starts.append(at)
    for at in starts:
        sheet.mark(at, at + 1, b"O")


@functools.cache
def _grouped_number(separator: str) -> re.Pattern[str]:
    return re.compile(rf"[1-9]\d{{0,2}}(?:{re.escape(separator)}\d{{3}})++(?:[.,]\d++)?")


def _tidy_number(sheet: Sheet, found: Match) -> None:
    """Drops thousands separators, and writes a decimal comma as a point."""
    separator = sheet.rules.thousands_separator
    if separator and _grouped_number(separator).fullmatch(sheet.text(*found.span())):
        for at in _positions(found, separator.encode()):
            sheet.hide(at)
    marks = _positions(found, b".,")
    if len(marks) == 1 and separator != ",":
        sheet.codes[marks[0]] = sheet.shapes[marks[0]] = ord(".")


_LEET_WORD = "0*+[L][L0]*+(?:@{1,3}+(?:0++(?=@)|0*+[L][L0]*+))++$"
_NOT_LEET = re.compile(r"!!|\$\d")


def _leetspeak(sheet: Sheet, found: Match) -> None:
    word = sheet.text(*found.span("word"))
    is_address = found["domain"] and "@" in word
    if not is_address and _compile(_LEET_WORD).match(found["word"]) and not _NOT_LEET.search(word):
        sheet.mark(*found.span("word"), b"o")


@functools.cache
def _other_layout(keys: str) -> _Rule:
    """At the end of a word most of these keys are punctuation, as quotes are at its start."""
    symbols = {key for key in keys if not key.isalpha()}
    inner, first, last = (
        f"[{re.escape(''.join(sorted(chosen)))}\0]"
        for chosen in (symbols, symbols - set("'\"<>"), symbols & set("[{"))
    )

    def join(sheet: Sheet, found: Match) -> None:
        start, end = found.span()
        is_bracketed = sheet.shapes[start] in b"[{" and sheet.shapes[end] in b"]}"
        if ".." not in sheet.text(start, end):
            sheet.mark(start + is_bracketed, end, b"o")

    word = rf"(?:(?<![^ ]){first}{{1,2}})?[aA]++(?:{inner}{{1,3}}+[aA]++)*+{last}?"
    return _rule(join, f"a(?:(?<={inner}a)|(?={inner}))", word)


_SPACED_SHAPES = bytes.maketrans(b"AbB0oOu'-_", b"aaaooooooo")
_SPACED_LETTERS = re.compile(rb"a a a(?<![ao.]a a a)(?![ao])(?: a(?![ao]))*+")


def _join_spaced_letters(sheet: Sheet) -> None:
    shapes = sheet.shapes.translate(_SPACED_SHAPES)
    if len(sheet.bounds) > 2:
        np.frombuffer(shapes, np.uint8)[sheet.bounds[1:] - 1] = ord("\n")
    for found in _SPACED_LETTERS.finditer(shapes):
        letters = sheet.text(*found.span())[::2]
        unlike_words = sum(letter not in sheet.rules.one_letter_words for letter in letters)
        if len(letters) + unlike_words >= _SPELT_OUT:
            for at in _positions(found, b" "):
                sheet.hide(at)


_EMOJI = [
    _rule(_emoji_sequence, "e(?:(?:je)++|n++)"),
    _rule(_emoji_sequence, "ff"),
    _rule(_keycap, "k(?<=[0#*]k)"),
]
_UNSEEN = [
    _rule(_hide, "j"),
    _rule(_hide, "n"),
    _rule(_zero_width_space, "z"),
    # On a Latin letter it marks a tone, which tells words apart. On a Cyrillic one, only stress.
    _rule(_join, "s(?<=[aAo]s)"),
    _rule(_hide, "s"),
]
_DOTTED = (
    r"(?<![W'])(?<![W]\.)"
    r"(?:[U][l](?=\.[U])|[l]{2}(?=\.[l]\.)|[L])"  # The start of Ph.D., ph.d. or U.S.A.
    r"(?:\.[U][l](?=\.)|\.[L](?![W]))++\.?"
)
_REWRITING = [
    _rule(_blank, "_"),
    _rule(_blank, "#(?<![W]#)(?=[Lo])"),
    _rule(_abbreviation, r"\.(?<=[L]\.)[L]", _DOTTED),
    _rule(_hyphenated, "-(?<=[W]-)[W]", "(?<![W])[W]++(?:-[W]++)++"),
    *(_rule(_camel_case, f"{c}(?:(?<=[l]{c})|(?<=[U]{c})[l])", "[L]{6,}+") for c in "AB"),
    *(_rule(_tidy_number, rf"\{c}(?<=0\{c})0", "(?<!0)0++(?:[.,]0++)++") for c in ".,"),
]
_ELISION = _rule(_elision, "'(?<=[L]')[W]", "(?<![W])[L]++'(?=[W])")
_APOSTROPHE = _rule(_join, "'(?<=[Ws]')(?=[W])")
_JOINING = [
    _rule(_leetspeak, "@(?<=[L0]@)[L0@]", r"(?P<word>[L0]++(?:@++[L0]++)*+)(?=(?P<domain>\.[L])?)"),
    # A fraction, but not a date.
    _rule(_join, "/(?<=0/)(?<!/0/)(?<!/00/)(?=0{1,2}+(?![0/]))"),
    _rule(_join, r"\.(?<=0\.)(?=0)"),
    _rule(_join, ":(?<=0:)(?=0)"),
]


def _join_symbols(sheet: Sheet) -> None:
    _apply(sheet, _JOINING)
    if sheet.rules.layout_keys:
        _apply(sheet, [_other_layout(sheet.rules.layout_keys)])


def mark_words(sheet: Sheet) -> None:
    """Applies the rules that neither drop nor change a character."""
    _mark_urls(sheet)
    if sheet.rules.version > 1:
        _apply(sheet, _EMOJI)
        _join_symbols(sheet)
    _apply(sheet, [_APOSTROPHE])


def rewrite_and_mark_words(sheet: Sheet) -> None:
    """Applies every rule of the sheet's version."""
    sheet.drop_hidden()
    if sheet.rules.version == 1:
        mark_words(sheet)
        return
    _apply(sheet, _EMOJI + _UNSEEN)
    sheet.drop_hidden()
    _mark_urls(sheet)
    _join_spaced_letters(sheet)
    if sheet.rules.clitics:
        _apply(sheet, [_ELISION])
    _apply(sheet, _REWRITING)
    sheet.drop_hidden()
    _join_symbols(sheet)
    _apply(sheet, [_APOSTROPHE])
