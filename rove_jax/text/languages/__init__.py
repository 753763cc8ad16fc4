"""All that is known of a language, read from CODE.toml in this folder."""

import dataclasses
import functools
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.config import flatten
from rove_jax.text.codes import to_codes


@dataclasses.dataclass(frozen=True)
class Language:
    """A file's fields. The defaults serve a language that has no file."""

    # The named corpus to train on, and training settings by their dotted names.
    corpus: str = ""
    recipe: dict[str, Any] = dataclasses.field(default_factory=dict)

    # The alphabet, in lower case.
    letters: str = ""
    # `a>b` reads the character a as b, in place of lower-casing it.
    letter_rules: str = ""
    # A few of these in a row are words, not one word spelt out with spaces.
    one_letter_words: str = "aeiouyàéавикосуя"
    # Dropped from numbers where it stands before groups of three digits.
    thousands_separator: str = ""
    # What the keys type in the Latin layout, and what they type in the language's own.
    layout_keys: str = ""
    layout_letters: str = ""
    # `a>b,c` reads the Latin letters a as b or, less likely, c. `_` is the edge of a word.
    transliteration: Sequence[str] = ()

    # The rows of letter keys, from the top.
    keyboard: Sequence[str] = ()
    # Groups of letters that spell like sounds. Listing a group twice makes it likelier.
    sound_alikes: str = "aeiou"
    # `a>b` writes b for a, `a=b` goes both ways, and `_` is the edge of a word. A line that starts
    # with `xy: ` holds for x and for y in place of `*`. Listing a rule twice makes it likelier.
    misspellings: Sequence[str] = (
        "a=e a=e e=i e=i a=o e=o a=i o=u a=u e=u",
        "cflmnprst: *>** **>* **>* **>*",
        "'> '> '> '>",
    )


@functools.cache
def language(code: str) -> Language:
    """
    >>> language("tr").corpus, language("it").corpus
    ('turkish', '')
    """
    # A code may come from a saved model, so it is never made into a path.
    files = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    fields = tomllib.loads(files[code].read_text("utf-8")) if code in files else {}
    fields["recipe"] = dict(flatten(fields.get("recipe", {})))
    return Language(**fields)


def letters(code: str, seen: Iterable[str]) -> np.ndarray:
    """The codes that noise inserts: the language's own letters or else the ones `seen`."""
    found = language(code).letters or sorted({c for c in seen if c.isalpha() and not c.isupper()})
    return to_codes("".join(found) or language("en").letters)
