"""What a normalised word may stand for when a lexicon does not know it as written."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from rove_jax.text.lookalikes import single_script_spellings
from rove_jax.text.normalize import unicode_form
from rove_jax.text.rules import TextRules

_LONGEST_WORD = 40
_MOST_VARIANTS = 12

# Likeliest first.
_LATIN_LEET = {"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "8": "b", "9": "g"}
_LATIN_LEET |= {"@": "a", "$": "s", "!": "il"}
_CYRILLIC_LEET = {"0": "о", "3": "зе", "4": "ча", "6": "бш", "@": "а", "$": "с", "!": "и"}
# Quantities and model numbers: 100k, 3rd, 5g, mp3, win10, x86, a1234b.
_CODE = re.compile(r"\d+\D{0,2}|\D{1,2}\d+|\D+\d\d+|.*\d{3}.*")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_STRETCH = re.compile(r"([^\W\d])\1{2,}")
# Not at the end of a word or after q, as in true and queen.
_UMLAUT = re.compile(r"(?<![aeioq])([aou])e(?=[^\W\d]{2}|[^\Wds])")

# Letters that Unicode does not decompose.
_BARE = str.maketrans(
    dict(zip("łøđðħıŧəɛɔŋ", "loddhiteeon", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Only accents: the vowel signs of other scripts are letters to their readers, and so is й.
_ACCENTS = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f]")
_PIECE = re.compile(r"""([@!$,.;:"<>\[\]{}])\1*+|[^@!$,.;:"<>\[\]{}]++""")
_WHOLE = re.compile(r"://|\bwww\.|\d[.:]\d")


def _likeliest(options: Sequence[Sequence[str]]) -> list[str]:
    """Strings with one choice from each of the options, those with the earliest choices first."""
    beam = [(0, "")]
    for choices in options:
        beam = [
            (cost + rank, text + new) for cost, text in beam for rank, new in enumerate(choices)
        ]
        if len(choices) > 1:
            beam = sorted(beam, key=lambda entry: entry[0])[:_MOST_VARIANTS]
    return [text for _, text in beam]


def _without_leetspeak(word: str) -> list[str]:
    table = _CYRILLIC_LEET if _CYRILLIC.search(word) else _LATIN_LEET
    others = [character for character in word if character not in table]
    if len(others) == len(word) or not "".join(others).replace("'", "").isalpha():
        return []
    return [] if _CODE.fullmatch(word) else _likeliest([table.get(c, c) for c in word])


@functools.cache
def _transliteration(rules: str) -> tuple[re.Pattern[str], dict[str, list[str]]]:
    pairs = (rule.split(">") for rule in rules.split())
    table = {"_": [""]} | {latin: own.split(",") for latin, own in pairs}
    return re.compile("|".join(map(re.escape, sorted(table, key=len, reverse=True)))), table


def _from_latin(word: str, rules: TextRules) -> list[str]:
    """The word as typed in the wrong layout, then as written by sound."""
    found = []
    if set(word) <= set(rules.layout_keys):
        found.append(word.translate(str.maketrans(rules.layout_keys, rules.layout_letters)))
    pattern, table = _transliteration(rules.transliteration)
    pieces = pattern.findall(f"_{word}_")
    if "".join(pieces) == f"_{word}_" and not _CODE.fullmatch(word):
        found += _likeliest([table[piece] for piece in pieces])
    return found


def _unstretched(word: str) -> list[str]:
    # Splitting leaves the stretched letters at the odd places.
    parts = _STRETCH.split(word)
    return _likeliest([(part, part * 2) if i % 2 else (part,) for i, part in enumerate(parts)])


def respellings(word: str, rules: TextRules) -> list[str]:
    """A few other spellings that the word may stand for, likeliest first.

    >>> from rove_jax.text.rules import text_rules
    >>> [respellings(word, text_rules("en")) for word in ("p!lls", "soooo", "parcel")]
    [['pills', 'pllls'], ['so', 'soo'], []]
    """
    if len(word) > _LONGEST_WORD:
        # Only stretching makes a real word this long.
        word = _STRETCH.sub(r"\1\1\1", word)
        if len(word) > _LONGEST_WORD:
            return []
    found = []
    if word.strip(rules.letters) and any(map(str.isalpha, word)):
        if word.isascii() and (rules.layout_keys or rules.transliteration):
            found += _from_latin(word, rules)
        if not word.isalpha():
            found += _without_leetspeak(word)
        elif rules.letters:
            spellings = single_script_spellings(word)
            found += [spelling for spelling in spellings if not spelling.strip(rules.letters)]
        elif not word.isascii():
            found += filter(str.isascii, single_script_spellings(word))
    if _STRETCH.search(word):
        found += _unstretched(word)
    if _UMLAUT.search(word):
        # Where umlauts are the language's own, schoen is schön and not schon.
        vowels = "äöü" if "ä" in rules.letters else "aou"
        found.append(_UMLAUT.sub(lambda pair: vowels["aou".index(pair[1])], word))
    return [spelling for spelling in dict.fromkeys(found) if spelling != word] if found else found


def plain_key(word: str) -> str:
    """The word without accents. `respellings` leads from muenchen to the key of münchen.

    >>> plain_key("łódź"), plain_key("öğrenci"), plain_key("true")
    ('lodz', 'ogrenci', 'true')
    """
    if word.isascii():
        return word
    apart = "".join(unicodedata.normalize("NFD", character) for character in word)
    return unicode_form("NFC", _ACCENTS.sub("", apart)).translate(_BARE) or word


def fallback_pieces(word: str) -> list[tuple[int, int]]:
    """The spans of the words that this one would be, had its symbols not been taken for letters.

    >>> fallback_pieces("hello!world"), fallback_pieces("3.14")
    ([(0, 5), (5, 6), (6, 11)], [(0, 4)])
    """
    if word.isalnum() or _WHOLE.search(word):
        return [(0, len(word))]
    return [piece.span() for piece in _PIECE.finditer(word)] or [(0, 0)]
