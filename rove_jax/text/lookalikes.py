"""Letters of the Latin, Cyrillic and Greek scripts that a reader cannot tell apart."""

import unicodedata

import numpy as np

from rove_jax.text.codes import CharacterTable

_LATIN, _CYRILLIC, _GREEK = 1, 2, 4
_SCRIPTS = {"LATIN": _LATIN, "CYRILLIC": _CYRILLIC, "GREEK": _GREEK}
_FIRST_GREEK = 0x370
# Mending takes some 80 bytes a letter, and nothing longer is a disguised word.
_LONGEST_DISGUISE = 1000

# Words are in lower case by now, so a pair counts if either its small or its capital forms agree.
_FIRST_TWINS = str.maketrans("abcehkmoptxy", "авсенкмортху")
_INTO = {
    _LATIN: str.maketrans(
        "авсенкмортхуіјѕԁһԛԝӏүαβεζηικμνορτυχγω", "abcehkmoptxyijsdhqwlyabeznikmvoptuxyw"
    ),
    _CYRILLIC: _FIRST_TWINS | str.maketrans("iëαβεκμορτχπ", "іеавекмортхп"),
    _GREEK: str.maketrans("abezhikmnoptyxvuавекмортх", "αβεζηικμνορτυχνυαβεκμορτχ"),
}
# These look like other Latin letters as capitals than they do in lower case.
_GREEK_CAPITALS = {"η": "h", "ν": "n", "υ": "y"}


def _script(character: str) -> int:
    # By block, since the names of its marks do not start with the script's.
    if "\u0400" <= character <= "\u04ff":
        return _CYRILLIC
    return _SCRIPTS.get(unicodedata.name(character, "").partition(" ")[0], 0)


_scripts = CharacterTable(_script)


def mixed_words(codes: np.ndarray, starts: np.ndarray) -> list[int]:
    """The numbers of the words, given by their (words,) starts, that mix these scripts."""
    if not len(starts) or codes.max() < _FIRST_GREEK:
        return []
    scripts = _scripts(codes).astype(np.int8)
    letters = (scripts > 0).nonzero()[0]
    scripts = scripts[letters]
    changes = scripts[1:] != scripts[:-1]
    if not changes.any():
        return []
    # The word of the letter after each change, which is mixed if it holds the letter before too.
    words = starts.searchsorted(letters[1:][changes], "right") - 1
    is_inside = starts[words] <= letters[:-1][changes]
    return np.bincount(words[is_inside]).nonzero()[0].tolist()


def as_cyrillic(word: str) -> str:
    """Version 1's rule: a word is wholly Cyrillic if its only Latin letters look Cyrillic."""
    mended = word.translate(_FIRST_TWINS)
    has_cyrillic = any("\u0400" <= letter <= "\u04ff" for letter in word)
    return mended if has_cyrillic and not any("a" <= letter <= "z" for letter in mended) else word


def single_script_spellings(word: str) -> list[str]:
    """The word in each script that has a look-alike for all its letters, Latin first."""
    spellings = {script: word.translate(table) for script, table in _INTO.items()}
    return [new for script, new in spellings.items() if {*map(_script, set(new))} <= {script, 0}]


def in_one_script(word: str, shapes: bytes | bytearray, letters: str) -> str:
    """A mixed word in the language's own `letters` if it can be, else with the fewest changes."""
    if len(word) > _LONGEST_DISGUISE:
        return word

    def merit(spelling: str) -> tuple[bool, int]:
        is_own = all(letter in letters for letter in spelling if letter.isalpha())
        return is_own, sum(map(str.__eq__, spelling, word))

    best = max(single_script_spellings(word), key=merit, default=word)
    return "".join(
        _GREEK_CAPITALS.get(old, new) if shape == ord("B") and new.isascii() else new
        for old, new, shape in zip(word, best, shapes, strict=True)
    )
