"""Text vectors from a system that knows only words."""

import dataclasses
from collections.abc import Callable

import numpy as np

from rove_jax.serving.inference import sum_runs
from rove_jax.text.codes import bounds_of
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import number_words, tokenize

WordVectors = Callable[[list[str]], np.ndarray]


@dataclasses.dataclass(frozen=True)
class MeanOfWords:
    """The mean of a text's word vectors, split into words by RoVe's own tokeniser."""

    word_vectors: WordVectors
    language: str

    def encode(self, texts: list[str]) -> np.ndarray:
        words, counts = tokenize(texts, text_rules(self.language))
        distinct, index = number_words(words)
        totals = sum_runs(self.word_vectors(distinct or ["-"]), index, bounds_of(counts))
        return totals / np.maximum(counts, 1)[:, None]
