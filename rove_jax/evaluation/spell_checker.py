"""SymSpell, and any encoder behind it."""

import dataclasses
import functools
import importlib.resources
from collections.abc import Callable, Iterable
from typing import Any

from rove_jax.errors import RoveError
from rove_jax.evaluation.vectors import Encoder, Vectors, adapted
from rove_jax.text.tokenize import is_plain_word

DICTIONARY_WORDS = 100_000
# An address, handle or hashtag is matched whole, so that no part of it is taken for a word.
_PIECE = r"(?<!\S)\S*(?:://|www\.|[@#])\S*|\w+(?:['’]\w+)*"


class SpellChecker:
    """Replaces a word by the commonest of the nearest dictionary words, within two edits.

    `lower` turns a word into the form in which the dictionary would hold it.
    """

    def __init__(
        self, name: str, counts: Iterable[tuple[str, int]], lower: Callable[[str], str]
    ) -> None:
        import regex
        import symspellpy

        self.name, self._lower = name, lower
        self._symspell = symspellpy.SymSpell(max_dictionary_edit_distance=2)
        self._best = symspellpy.Verbosity.TOP
        for word, count in counts:
            if is_plain_word(word):
                self._symspell.create_dictionary_entry(word, count)
        # Unlike `re`, this counts combining marks as part of a word.
        self._pieces = regex.compile(_PIECE)
        self.correct_word = functools.cache(self._correct_word)
        self._between_spaces = functools.cache(self._correct_pieces)

    def correct(self, text: str) -> str:
        """The text with its misspelt words replaced, and all else as it was."""
        return " ".join(map(self._between_spaces, text.split(" ")))

    def _correct_pieces(self, text: str) -> str:
        return self._pieces.sub(lambda piece: self.correct_word(piece[0]), text)

    def _correct_word(self, word: str) -> str:
        # The dictionaries lack initials and possessives, and would turn them into other words.
        if len(word) < 2 or "'" in word or not is_plain_word(word):
            return word
        lower = self._lower(word)
        found = self._symspell.lookup(lower, self._best)
        if not found or found[0].term == lower:
            return word
        term = found[0].term
        # A capital stays where its letter stays, which needs no knowledge of a language's cases.
        return word[0] + term[1:] if term[0] == lower[0] else term


@functools.cache
def spell_checker(language: str) -> SpellChecker:
    """With SymSpell's own dictionary for English, and wordfreq's list for other languages."""
    if language == "en":
        file = importlib.resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt"
        rows = map(str.split, file.read_text("utf-8-sig").splitlines())
        return SpellChecker("SymSpell", ((word, int(count)) for word, count in rows), str.lower)

    import wordfreq
    from wordfreq.preprocess import preprocess_text

    if language not in wordfreq.available_languages():
        raise RoveError(
            f"wordfreq has no list of words for {language!r}. The baseline symspell takes its "
            "words from a corpus."
        )
    shares = wordfreq.get_frequency_dict(language)
    words = wordfreq.top_n_list(language, DICTIONARY_WORDS)
    counts = ((word, round(shares[word] * 1e10)) for word in words)
    code: Any = language  # wordfreq takes a code, though its annotation asks for an object.
    return SpellChecker("SymSpell", counts, lambda word: preprocess_text(word, code))


@dataclasses.dataclass(frozen=True)
class Corrected:
    checker: SpellChecker
    encoder: Encoder

    def encode(self, texts: list[str]) -> Vectors:
        return self.encoder.encode(list(map(self.checker.correct, texts)))

    def adapted_to(self, texts: list[str]) -> "Corrected":
        corrected = list(map(self.checker.correct, texts))
        return Corrected(self.checker, adapted(self.encoder, corrected))
