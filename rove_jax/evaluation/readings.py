"""The `readings` task: whether a system reads each word as the one that was meant."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rove_jax.evaluation.alignment import Aligned, are_sentences
from rove_jax.evaluation.spell_checker import Corrected, SpellChecker
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize

Reader = Callable[[list[str]], list[str]]
"""From the words of one text to the best reading of each."""


def find_readers(systems: Mapping[str, Any]) -> dict[str, Reader]:
    """The systems that read words. A spell-checker comes once, whatever stands behind it."""
    readers: dict[str, Reader] = {}
    for name, system in systems.items():
        if isinstance(system, Corrected):
            readers[system.checker.name] = functools.partial(_corrections, system.checker)
        elif hasattr(system, "encode_words") and hasattr(system.encode_words(["-"]), "readings"):
            readers[name] = functools.partial(_readings, system)
    return readers


def _corrections(checker: SpellChecker, words: list[str]) -> list[str]:
    return list(map(checker.correct_word, words))


def _readings(model: Any, words: list[str]) -> list[str]:
    return model.encode_words(words).readings


class _Word(NamedTuple):
    typed: str
    meant: str
    reading: str


def reading_scores(read: Reader, texts: list[Aligned], language: str) -> dict[str, float]:
    in_sentences = are_sentences(texts)
    typos: list[_Word] = []
    right: list[_Word] = []
    for words, corrections, unchanged in texts:
        if corrections or (in_sentences and unchanged):
            readings = read(words)
            typos += [_Word(words[at], meant, readings[at]) for at, meant in corrections.items()]
            right += [_Word(words[at], words[at], readings[at]) for at in unchanged]
    groups = {"errors mended": typos}
    if in_sentences:
        groups["right words kept"] = right
    else:
        # Some lists count the likes of "dont" for "don't" as misspellings, and some do not.
        groups["without apostrophes"] = [w for w in typos if "'" not in w.typed + w.meant]
    return {metric: _share_right(group, language) for metric, group in groups.items() if group}


def _share_right(words: list[_Word], language: str) -> float:
    """Readings are normalised as the answers were, because systems spell by their own rules."""
    readings = tokenize([word.reading for word in words], text_rules(language)).by_text()
    pairs = zip(readings, words, strict=True)
    return float(np.mean([reading == [word.meant] for reading, word in pairs]))
