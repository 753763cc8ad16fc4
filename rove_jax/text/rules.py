"""All that decides a text's words. A saved model holds its own copy."""

import dataclasses

LATEST = 1


@dataclasses.dataclass(frozen=True)
class TextRules:
    version: int
    language: str


def text_rules(language: str, version: int = LATEST) -> TextRules:
    return TextRules(version, language)
