"""The characters that emoji are made of."""

import re

SKIN_TONES = "".join(map(chr, range(0x1F3FB, 0x1F400)))
FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))

# Whole blocks, so that emoji newer than this Python's Unicode tables are treated alike.
PICTURE = (
    "[\u231a\u231b\u2328\u23cf\u23e9-\u23fa\u25aa\u25ab\u25b6\u25c0\u25fb-\u25fe\u2600-\u2767"
    "\u2794-\u27bf\u2934\u2935\u2b05-\u2b07\u2b1b\u2b1c\u2b50\u2b55\u3030\u303d"
    "\U0001f000-\U0001f0ff\U0001f170-\U0001faff]"
)


def is_emoji(character: str) -> bool:
    return bool(re.match(PICTURE, character))
