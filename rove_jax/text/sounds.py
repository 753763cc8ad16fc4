"""Which letters of an alphabet may be confused, for a language whose file does not say.

Unicode names a letter after its sound in almost every script (GREEK SMALL LETTER TAU, ARABIC LETTER
TEH), so the first letter of that name is a fair guess at the sound.
"""

import collections
import re
import unicodedata

VOWELS = "AEIOUY"
_CLASSES = (VOWELS, "BP", "DT", "CGKQ", "SZ", "FVW", "MN", "LR")
_NAME = re.compile(
    r"(?P<script>\w+) .*?(?P<kind>LETTER|VOWEL SIGN|SYLLABLE) "
    r"(?:(?:FINAL|DOTLESS|SHORT|SHARP|FARSI|BYELORUSSIAN-UKRAINIAN|UKRAINIAN) )*"
    r"(?:E(?=[FLMNRS]$)(?<=CYRILLIC SMALL LETTER E))?(?P<sound>\w+)"
)


def sound(letter: str) -> tuple[str, str, str]:
    """The script, the kind of letter and its class of sounds. Like letters agree in all three.

    >>> sound("τ") == sound("δ") != sound("t"), sound("ά")[2], sound("н")[2]
    (True, 'AEIOUY', 'MN')
    """
    found = _NAME.match(unicodedata.name(letter, ""))
    if not found:
        return "", "", letter
    script, kind, name = found.groups()
    if kind == "SYLLABLE":
        return script, kind, name[:2]
    return script, kind, next((group for group in _CLASSES if name[0] in group), name[0])


def like_letters(letters: str) -> dict[str, str]:
    """For each letter, the same with other accents (twice, as likelier) and plain like sounds.

    >>> like_letters("αάετδ")
    {'α': 'άάε', 'ά': 'ααε', 'ε': 'α', 'τ': 'δ', 'δ': 'τ'}
    """
    groups = collections.defaultdict(list)
    for letter in letters:
        groups[sound(letter)].append((letter, base_letter(letter)))
    likes = {
        letter: "".join(
            2 * other if others_base == base else other * (other == others_base)
            for other, others_base in group
            if other != letter
        )
        for group in groups.values()
        for letter, base in group
    }
    return {letter: others for letter, others in likes.items() if others}


def base_letter(letter: str) -> str:
    """Without accents. Hangul stays, since it decomposes into letters and not marks."""
    base, *marks = list(unicodedata.normalize("NFD", letter))
    return base if all(map(unicodedata.combining, marks)) else letter
