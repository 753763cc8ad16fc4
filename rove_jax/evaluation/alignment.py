"""Which words of a typed text its correction replaces, and which it keeps."""

import difflib
from typing import NamedTuple

from rove_jax.errors import RoveError
from rove_jax.evaluation.data import Dataset
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import is_plain_word, tokenize


class Aligned(NamedTuple):
    words: list[str]  # as typed, normalised
    corrections: dict[int, str]  # by each typo's position
    right: list[int]  # the positions of the words of letters that need no change


def align(data: Dataset) -> list[Aligned]:
    """A typo is one word of letters that another replaced. Merges and splits count as neither."""
    rules = text_rules(data.language)
    typed, meant = (tokenize(texts, rules).by_text() for texts in (data.first, data.second))
    texts = list(map(_align, typed, meant))
    if not any(text.corrections for text in texts):
        raise RoveError(f"{data.name} has no word that differs from its correction.")
    return texts


def _align(words: list[str], meant: list[str]) -> Aligned:
    plain = [at for at, word in enumerate(words) if is_plain_word(word)]
    meant = list(filter(is_plain_word, meant))
    matcher = difflib.SequenceMatcher(None, [words[at] for at in plain], meant, autojunk=False)
    text = Aligned(words, {}, [])
    for kind, start, end, other, other_end in matcher.get_opcodes():
        if kind == "equal":
            # Handles and hashtags have no right spelling.
            text.right.extend(
                at for at in plain[start:end] if not at or words[at - 1] not in ("@", "#")
            )
        elif kind == "replace" and end - start == other_end - other:
            text.corrections.update(zip(plain[start:end], meant[other:other_end], strict=True))
    return text


def are_sentences(texts: list[Aligned]) -> bool:
    """False for a list of lone misspellings, though a few of those hold a space."""
    return sum(len(text.words) > 1 for text in texts) >= len(texts) / 2
