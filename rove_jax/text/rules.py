"""All that decides a text's words. A saved model holds its own copy."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from rove_jax.errors import RoveError

LATEST = 2

# Models of version 1 hold no copy of their rules, so these must never change.
_FIRST_LETTER_RULES = {"tr": "I>ı", "az": "I>ı", "ru": "ё>е Ё>е"}


@dataclasses.dataclass(frozen=True)
class TextRules:
    """Made by `text_rules`. `languages.Language` explains the fields."""

    version: int
    language: str
    letter_rules: str
    letters: str = ""
    one_letter_words: str = ""
    thousands_separator: str = ""
    layout_keys: str = ""
    layout_letters: str = ""
    transliteration: str = ""
    clitics: str = ""

    def __post_init__(self) -> None:
        if self.version not in range(1, LATEST + 1):
            raise RoveError(
                f"Text rules of version {self.version!r} are unknown; the latest here is {LATEST}. "
                "Upgrade rove-jax."
            )

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        # Older models lack this field, and it would change their fingerprints.
        if not self.clitics:
            del fields["clitics"]
        return fields

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "TextRules":
        names = {field.name for field in dataclasses.fields(cls)}
        fields = {"clitics": "", **fields}
        # The version is checked first, since newer rules may well have other fields.
        cls(fields.get("version", 0), "", "")
        if names != set(fields):
            odd = ", ".join(sorted(names ^ set(fields)))
            raise RoveError(f"The text rules are damaged: missing or unknown fields {odd}.")
        for name in sorted(names - {"version"}):
            if not isinstance(fields[name], str):
                raise RoveError(f"The text rules are damaged: {name} is not a string.")
        return cls(**fields)


@functools.cache
def text_rules(language: str, version: int = LATEST) -> TextRules:
    if version == 1:
        return TextRules(version, language, _FIRST_LETTER_RULES.get(language, ""))
    # A saved model brings its own rules, so serving never needs the TOML reader.
    from rove_jax.text import languages

    known = languages.language(language)
    return TextRules(
        version,
        language,
        letter_rules=known.letter_rules,
        letters=known.letters,
        one_letter_words=known.one_letter_words,
        thousands_separator=known.thousands_separator,
        layout_keys=known.layout_keys,
        layout_letters=known.layout_letters,
        transliteration=" ".join(known.transliteration),
        clitics=" ".join(known.clitics.split()),
    )
