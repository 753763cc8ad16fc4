"""Rows of a corpus's running text, clean or noisy, for the papers' window loss."""

import math
from typing import NamedTuple

import numpy as np

from rove_jax.config import Config
from rove_jax.forward.network import Batch
from rove_jax.forward.spelling import Spellings
from rove_jax.serving.packing import fill_rows
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import bounds_of, ranges
from rove_jax.text.tokenize import find_words
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus
from rove_jax.training.data.noisy import LONGEST_WORD, Noise


class Rows(NamedTuple):
    inputs: Batch
    word: np.ndarray  # int32 (rows, steps): the clean word's number in the vocabulary


class Sampler:
    """Groups of this many `rows`."""

    def __init__(self, corpus: Corpus, alphabet: str, rows: int, config: Config) -> None:
        self._corpus, self._config, self._alphabet = corpus, config, alphabet
        settings = config.noise
        is_noisy = settings.typing or settings.character or settings.diacritics
        self._noise = Noise(config, alphabet) if is_noisy else None
        self._rows = rows
        lengths = np.minimum(corpus.vocabulary.lengths, LONGEST_WORD)
        typical = np.average(lengths, weights=corpus.vocabulary.counts)
        self._row_characters = BLOCK_WORDS * math.ceil(1.1 * typical + 1)

    def group(self, step: int, number: int) -> Rows:
        """One group of a step's rows: a pure function of the seed and these two numbers."""
        first = step * self._config.train.batch_rows + number * self._rows
        words, is_start = map(np.ravel, self._corpus.training_blocks(first, self._rows))
        codes, lengths = self._corpus.vocabulary.spell(words, LONGEST_WORD)
        passage, source = np.cumsum(is_start), np.arange(len(words))
        starts = bounds_of(lengths)[:-1]
        if self._noise:
            rng = np.random.default_rng([self._config.seed, step, number])
            codes, owner = self._noise(codes, lengths, np.bincount(passage)[1:], rng)
            starts, ends = find_words(codes)
            lengths, source = ends - starts, owner[starts]

        # The few words past the end of an overfull row are dropped.
        row = source // BLOCK_WORDS
        row_start, reach = np.searchsorted(row, row), bounds_of(lengths)
        fits = np.arange(len(row)) - row_start < BLOCK_WORDS
        fits &= reach[1:] - reach[row_start] <= self._row_characters
        counts = np.bincount(row[fits], minlength=self._rows)
        sizes = np.bincount(row[fits], lengths[fits], self._rows).astype(int)
        characters = character_ids(self._alphabet)(codes[ranges(starts[fits], lengths[fits])])

        def in_rows(values: np.ndarray) -> np.ndarray:
            return fill_rows(values[fits].astype(np.int32), counts, BLOCK_WORDS)

        spellings = Spellings(fill_rows(characters, sizes, self._row_characters), in_rows(lengths))
        return Rows(Batch(spellings, in_rows(passage[source])), in_rows(words[source]))
