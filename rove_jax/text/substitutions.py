"""Letters typed in place of others: neighbouring keys, like sounds and bare letters."""

import functools
from collections.abc import Mapping

import numpy as np

from rove_jax.text.codes import CharacterTable, to_codes
from rove_jax.text.languages import language
from rove_jax.text.sounds import base_letter, like_letters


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


@functools.cache
def neighbouring_keys(code: str) -> Substitutions:
    """A language without a keyboard of its own gets QWERTY and ЙЦУКЕН."""
    options = {}
    for name in [code] if language(code).keyboard else ["en", "ru"]:
        # Each row of keys sits half a key to the right of the one above.
        places = {
            key: (y, x + y / 2)
            for y, row in enumerate(language(name).keyboard)
            for x, key in enumerate(row)
        }
        for key, (y, x) in places.items():
            near = [k for k, (v, u) in places.items() if abs(v - y) <= 1 and abs(u - x) <= 1]
            options[key] = "".join(near).replace(key, "")
    return Substitutions(options)


@functools.lru_cache(maxsize=32)
def sound_alikes(code: str, letters: str) -> Substitutions:
    if not language(code).sound_alikes:
        return Substitutions(like_letters(letters))
    options: dict[str, str] = {}
    for group in language(code).sound_alikes.split():
        for letter in group:
            options[letter] = options.get(letter, "") + group.replace(letter, "")
    return Substitutions(options)


def _bare(character: str) -> int:
    # й is a letter with its own key.
    return ord({"й": "й", "Й": "Й", "ı": "i"}.get(character) or base_letter(character))


without_diacritics = CharacterTable(_bare)
