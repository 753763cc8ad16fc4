"""How a corpus writes the words that the tokeniser has put in lower case and stripped of ß.

A teacher knows `Fußball`. To it, `fussball` is three or four unrelated pieces.
"""

import collections
import re
from collections.abc import Iterable

from rove_jax.text.rules import TextRules
from rove_jax.text.tokenize import normalize_words

_SHORTEST_PART = 4
# The first word of a sentence has a capital that is not its own.
_INNER_WORD = re.compile(r"(?<=[\w,][ '’])[^\W\d_]+")


class WrittenForms:
    """
    >>> from rove_jax.text.rules import text_rules
    >>> written = WrittenForms(["Die groß gebaute Straße"], text_rules("de"))
    >>> [written(word) for word in ("gebaute", "strasse", "grossstadtstrasse", "die")]
    ['gebaute', 'Straße', 'Großstadtstraße', 'die']
    """

    def __init__(self, sentences: Iterable[str], rules: TextRules) -> None:
        counts = collections.Counter(w for text in sentences for w in _INNER_WORD.findall(text))
        forms = [form for form, _ in reversed(counts.most_common())]
        pairs = zip(normalize_words(forms, rules), forms, strict=True)
        self._commonest = {word: form for word, form in pairs if form.casefold() == word}

    def __call__(self, word: str) -> str:
        """A word that the corpus lacks follows the longest ones that end and begin it."""
        known = self._commonest
        if word in known:
            return known[word]
        starts = range(1, len(word) - _SHORTEST_PART + 1)
        tail = next((word[start:] for start in starts if word[start:] in known), "")
        rest = word.removesuffix(tail)
        ends = range(len(rest), _SHORTEST_PART - 1, -1)
        head = next((rest[:end] for end in ends if rest[:end] in known), "")
        parts = known.get(head, ""), rest.removeprefix(head), known.get(tail, "")
        form = re.sub("ς(?!$)", "σ", re.sub("(?<=.)σ$", "ς", "".join(parts).lower()))
        return form.capitalize() if parts[-1].istitle() else form

    def lost_letters(self, words: Iterable[str]) -> dict[str, str]:
        """In lower case, the spelling of each word that is written with ß or a final sigma."""
        spellings = {word: self(word).lower() for word in words if "ss" in word or "σ" in word}
        return {
            word: x
            for word, x in spellings.items()
            if x.casefold() == word and x not in (word, "ß")
        }
