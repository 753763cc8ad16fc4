"""All that is known of a language, read from CODE.toml in this folder."""

import dataclasses
import functools
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.config import flatten
from rove_jax.text.codes import to_codes

UNSPACED = ("zh", "yue", "ja", "th", "lo", "km", "my", "bo", "dz")
"""Languages that are written without spaces, in which the tokeniser finds no words."""

# Under the recipe of every language but those that have a named corpus, which were tuned on it.
_USUAL_RECIPE = {
    "model.alphabet_size": 80,
    "model.reading.distance_cost": 45.0,
    "model.spelling": 0.7,
    "model.unplaced": 1.0,
    "model.numbers": 2.5,
    "model.letters": 0.27,
    "targets.as_written": True,
    "targets.max_words": 90_000,
    "targets.max_rows": 30_000,
    "targets.max_cues": 8000,
    "targets.whitening": 0.1,
    "targets.spelling_words": 2_000_000,
    "targets.meaning_passes": 3.0,
    "targets.usual_letters": 0.9,
    "targets.trust": 3.0,
    "noise.diacritics": 0.2,
}


@dataclasses.dataclass(frozen=True)
class Language:
    """A file's fields. The defaults serve a language that has no file."""

    # The named corpus to train on, and training settings by their dotted names.
    corpus: str = ""
    recipe: dict[str, Any] = dataclasses.field(default_factory=_USUAL_RECIPE.copy)

    # The alphabet, in lower case.
    letters: str = ""
    # `a>b` reads the character a as b, in place of lower-casing it.
    letter_rules: str = ""
    # A few of these in a row are words, not one word spelt out with spaces.
    one_letter_words: str = "aeiouyàéавикосуя"
    # Dropped from numbers where it stands before groups of three digits.
    thousands_separator: str = ""
    # Short words that lean on another, but are words of their own: `l'` before it, `-tu` after it.
    clitics: str = ""
    # What the keys type in the Latin layout, and what they type in the language's own.
    layout_keys: str = ""
    layout_letters: str = ""
    # `a>b,c` reads the Latin letters a as b or, less likely, c. `_` is the edge of a word.
    transliteration: Sequence[str] = ()

    # The rows of letter keys, from the top.
    keyboard: Sequence[str] = ()
    # Groups of letters that spell like sounds. Listing a group twice makes it likelier.
    # Without these and the next, `text/sounds.py` guesses both from the letters in the text.
    sound_alikes: str = ""
    # `a>b` writes b for a, `a=b` goes both ways, and `_` is the edge of a word. A line that starts
    # with `xy: ` holds for x and for y in place of `*`. Listing a rule twice makes it likelier.
    misspellings: Sequence[str] = ()


@functools.cache
def language(code: str) -> Language:
    """
    >>> language("tr").corpus, language("el").corpus
    ('turkish', '')
    """
    # A code may come from a saved model, so it is never made into a path.
    files = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    fields = tomllib.loads(files[code].read_text("utf-8")) if code in files else {}
    usual = {} if "corpus" in fields else _USUAL_RECIPE
    fields["recipe"] = usual | dict(flatten(fields.get("recipe", {})))
    return Language(**fields)


def letters(code: str, seen: Iterable[str]) -> np.ndarray:
    """The codes that noise inserts: the language's own letters or else the ones `seen`."""
    small = (c for c in seen if unicodedata.category(c) in ("Ll", "Lo", "Mn", "Mc"))
    found = language(code).letters or sorted(set(small))
    return to_codes("".join(found) or language("en").letters)
