"""The common emoji, and what people mean by them."""

import functools
import re
import unicodedata
from pathlib import Path

from rove_jax.text.pictographs import FLAG_LETTERS, PICTURE, SKIN_TONES

_MODIFIERS = f"[\ufe0e\ufe0f{SKIN_TONES}]"
_ONE = (
    f"[{FLAG_LETTERS}]{{2}}|[0-9#*]\ufe0f?\u20e3|"
    f"{PICTURE}{_MODIFIERS}*+(?:\u200d{PICTURE}{_MODIFIERS}*+)*+[\U000e0020-\U000e007f]*+"
)


def _read_glosses() -> dict[str, str]:
    """Each line holds one emoji and its gloss, or several that their Unicode names describe."""
    glosses: dict[str, str] = {}
    for line in Path(__file__).with_name("emoji.tsv").read_text("utf-8").splitlines():
        emoji, _, gloss = line.partition("\t")
        glosses |= dict.fromkeys(emoji.split(), gloss)
    return glosses


_GLOSSES = _read_glosses()
# As the tokeniser gives them, roughly commonest first.
COMMON_EMOJI = tuple(_GLOSSES)


@functools.lru_cache(maxsize=4096)
def _gloss(emoji: str) -> str:
    emoji = re.sub(_MODIFIERS, "", emoji)
    if not emoji or _GLOSSES.get(emoji):
        return _GLOSSES.get(emoji, "")
    if emoji[0] in FLAG_LETTERS:
        country = (chr(ord("A") + FLAG_LETTERS.find(c)) for c in emoji if c in FLAG_LETTERS)
        return "flag of " + "".join(country)
    if emoji.endswith("\u20e3"):
        return emoji[0]
    if "\u200d" in emoji:
        return " ".join(_gloss(part) for part in emoji.split("\u200d") if part not in "♀♂")
    return unicodedata.name(emoji[0], "emoji").lower()


def describe_emoji(text: str) -> str:
    """The text with plain English in place of each emoji, once for one that is repeated.

    >>> describe_emoji("my 🐶 is👍🏽👍🏽!")
    'my dog is good!'
    """
    if text.isascii():
        return text

    def describe(found: re.Match[str]) -> str:
        start, end = found.span()
        # Of two neighbours, the second brings the space.
        before = " " if text[start - 1 : start].strip() else ""
        after = " " if text[end : end + 1].isalnum() else ""
        gloss = _gloss(found[1])
        return before + gloss + after if gloss else ""

    return re.sub(rf"({_ONE})(?:\1(?![\u200d{SKIN_TONES}]))*+", describe, text)
