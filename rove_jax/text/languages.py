"""What typing errors need to know of a language: its keyboard and its easily confused letters."""

import functools
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from rove_jax.text.codes import CharacterTable, to_codes

_KEYBOARDS = {
    "en": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "ru": ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    "tr": ("qwertyuıopğü", "asdfghjklşi", "zxcvbnmöç"),
}
_LETTERS = {
    "en": "abcdefghijklmnopqrstuvwxyz",
    "ru": "абвгдеёжзийклмнопрстуфхцчшщъыьэюя",
    "tr": "abcçdefgğhıijklmnoöprsştuüvyz",
}
# Letters that spell like sounds. Listing a pair twice makes it likelier.
_SOUND_ALIKE = {
    "en": "aeiou ae ae ei ei ao ou iy cs cs ck sz st dt mn lr bp vf vw gj",
    "ru": "ао ао еи еи ея еэ иы ий ое ую зс дт бп вф гк жш шщ чщ ьъ цс",
    "tr": "ae ıi uü oö ıu iü dt bp cç gk gğ ğy sz nm",
}


class Substitutions:
    """For each character, the ones that may be typed in its place."""

    def __init__(self, options: Mapping[str, str]) -> None:
        options = {"": "", **options}
        keys = list(options)
        self._row = CharacterTable(lambda key: keys.index(key) if key in options else 0)
        self._counts = np.array([len(others) for others in options.values()])
        self._starts = np.cumsum(self._counts) - self._counts
        self._options = to_codes("".join(options.values()) + " ")

    def covers(self, codes: np.ndarray) -> np.ndarray:
        return self._row(codes) > 0

    def draw(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A substitute for each of (characters,) codes, or the code itself where it has none."""
        row = self._row(codes)
        choice = (rng.random(len(codes)) * self._counts[row]).astype(int)
        return np.where(row > 0, self._options[self._starts[row] + choice], codes)


def letters(language: str, seen: Iterable[str]) -> np.ndarray:
    """The codes that noise inserts: the language's own letters or else the ones `seen`."""
    found = _LETTERS.get(language) or sorted({c for c in seen if c.isalpha() and not c.isupper()})
    return to_codes("".join(found) or _LETTERS["en"])


@functools.cache
def neighbouring_keys(language: str) -> Substitutions:
    """A language without a keyboard of its own here gets QWERTY and ЙЦУКЕН."""
    options = {}
    for name in [language] if language in _KEYBOARDS else ["en", "ru"]:
        # Each row of keys sits half a key to the right of the one above.
        places = {
            key: (y, x + y / 2)
            for y, row in enumerate(_KEYBOARDS[name])
            for x, key in enumerate(row)
        }
        for key, (y, x) in places.items():
            near = [k for k, (v, u) in places.items() if abs(v - y) <= 1 and abs(u - x) <= 1]
            options[key] = "".join(near).replace(key, "")
    return Substitutions(options)


@functools.cache
def sound_alikes(language: str) -> Substitutions:
    options: dict[str, str] = {}
    for group in _SOUND_ALIKE.get(language, "aeiou").split():
        for letter in group:
            options[letter] = options.get(letter, "") + group.replace(letter, "")
    return Substitutions(options)


def _bare(character: str) -> int:
    base, *marks = list(unicodedata.normalize("NFD", character))
    # й is a letter with its own key, and Hangul decomposes into letters, not marks.
    if character in "йЙ" or not all(map(unicodedata.combining, marks)):
        return ord(character)
    return ord("i" if character == "ı" else base)


without_diacritics = CharacterTable(_bare)
