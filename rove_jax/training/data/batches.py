"""Noisy rows of words for the network, each word with the clean words that it came from."""

import math
from typing import NamedTuple

import numpy as np

from rove_jax.config import Config
from rove_jax.model.bme import Spellings
from rove_jax.model.network import Batch
from rove_jax.serving.packing import fill_rows
from rove_jax.text import languages
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import SPACE, bounds_of, ranges
from rove_jax.text.noise import Typist, corrupt
from rove_jax.text.tokenize import find_words
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, Vocabulary
from rove_jax.training.engine.devices import group_rows

LONGEST_WORD = 40
_COMMON_WORDS = 20_000  # A lone word of this rank is spared noise half the time.
_LEAST_EXPOSURE = 0.25


class Examples(NamedTuple):
    inputs: Batch
    # A noisy word is made of parts of one or two clean ones, since noise merges and splits words.
    sources: np.ndarray  # int32 (rows, steps, 2): rows of the target table, or -1 for none
    shares: np.ndarray  # float32 (rows, steps, 2): how much of each source is in this word


class Sampler:
    """Rows of running text, and rows of lone words drawn so that rare ones come up more often.

    Meaning is learnt far faster from lone words; only running text teaches context.
    """

    def __init__(
        self,
        corpus: Corpus,
        vocabulary: Vocabulary,
        numbers: np.ndarray,
        alphabet: str,
        config: Config,
    ) -> None:
        """`numbers` are the words of `vocabulary` that have a target, in the order of the table."""
        self._corpus, self._config, self._ids = corpus, config, character_ids(alphabet)
        self._vocabulary = vocabulary
        self._letters = languages.letters(config.language, alphabet)
        counts, size = self._vocabulary.counts, len(self._vocabulary)
        self._numbers = numbers
        self._rows = np.full(size, -1, np.int32)
        self._rows[self._numbers] = np.arange(len(self._numbers))
        weights = counts[self._numbers] ** config.train.lone_power
        self._cumulative = np.cumsum(weights / weights.sum())
        # Rare words are drawn far more often than they occur. Were they as noisy as common ones,
        # the network would learn to read a common word's misspelling as a rare word's.
        own = counts[self._numbers]
        half = np.sort(own)[-_COMMON_WORDS] if len(own) > _COMMON_WORDS else 0
        self._exposure = np.maximum(own / (own + half + 1e-9), _LEAST_EXPOSURE)
        self._group_rows = group_rows(config.train.batch_rows)
        self._text_rows = self._group_rows - round(config.train.lone_share * self._group_rows)
        lengths = np.minimum(self._vocabulary.lengths, LONGEST_WORD)
        typical = max(
            np.average(lengths, weights=counts),
            np.average(lengths[self._numbers], weights=weights) * bool(config.train.lone_share),
        )
        self._row_characters = BLOCK_WORDS * math.ceil(1.1 * typical + 1)

    def group(self, step: int, number: int) -> Examples:
        """One group of a step's rows: a pure function of the seed and these two numbers."""
        rng = np.random.default_rng([self._config.seed, step, number])
        groups = self._config.train.batch_rows // self._group_rows
        first = (step * groups + number) * self._text_rows
        words, starts = self._corpus.training_blocks(first, self._text_rows)
        shape = (self._group_rows - self._text_rows, BLOCK_WORDS)
        drawn = np.searchsorted(self._cumulative[:-1], rng.random(shape))
        words = np.concatenate([words, self._numbers[drawn]]).ravel()
        starts = np.concatenate([starts, np.ones(shape, bool)]).ravel()

        codes, lengths = self._vocabulary.spell(words, LONGEST_WORD)
        codes = np.insert(codes, np.cumsum(lengths), SPACE)
        owner, passage = np.repeat(np.arange(len(words)), lengths + 1), np.cumsum(starts)
        is_spared = np.zeros((self._group_rows, BLOCK_WORDS), bool)
        is_spared[self._text_rows :] = rng.random(shape) > self._exposure[drawn]
        levels = [
            (kind, np.where(is_spared.ravel(), 0, level[passage - 1])[owner])
            for kind, level in self._levels(np.bincount(passage)[1:], rng)
        ]
        between_passages = np.cumsum(lengths + 1)[np.roll(starts, -1)] - 1
        for _, level in levels:
            level[between_passages] = 0
        codes, origin = corrupt(codes, levels, Typist(self._config.language, self._letters, rng))
        # A letter inserted after a space starts the next word, so the space counts with that word.
        owner = np.append(owner[1:], owner[-1])
        return self._examples(codes, owner[origin], words, passage)

    def _levels(self, sizes: np.ndarray, rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
        """Each kind of noise with a level for passages of (passages,) sizes. Some stay clean."""
        noise = self._config.noise
        kind, strength, bare, again, *causes = rng.random((6, len(sizes)), np.float32)
        is_typed, is_garbled = kind < noise.typing, kind >= 1 - noise.character
        errors = is_typed * np.where(sizes == 1, 1, strength), is_typed * (again < 0.4) * strength
        is_by_sound = [cause < noise.spelling for cause in causes]
        return [
            *(("spelling", level * way) for level, way in zip(errors, is_by_sound, strict=True)),
            ("diacritics", (bare < noise.diacritics).astype(np.float32)),
            *(("typing", level * ~way) for level, way in zip(errors, is_by_sound, strict=True)),
            ("character", is_garbled * strength * noise.character_level),
        ]

    def _examples(
        self, codes: np.ndarray, owner: np.ndarray, words: np.ndarray, passage: np.ndarray
    ) -> Examples:
        """Lays out noisy codes, each of which came from the clean word at position `owner`."""
        starts, ends = find_words(codes)
        lengths, first, last = ends - starts, owner[starts], owner[ends - 1]
        is_visible = codes != SPACE
        survivors = np.bincount(owner[is_visible], minlength=len(words))
        owned = bounds_of(np.bincount(owner, minlength=len(words)))
        from_first = np.minimum(ends, owned[first + 1]) - starts
        from_last = (ends - owned[last]) * (last != first)
        sources = np.stack([first, last], axis=1)
        shares = (np.stack([from_first, from_last], axis=1) / survivors[sources]).astype(np.float32)

        # Splits and insertions can overfill a row; the few words past its end are dropped.
        row = first // BLOCK_WORDS
        row_start, reach = np.searchsorted(row, row), bounds_of(lengths)
        fits = np.arange(len(row)) - row_start < BLOCK_WORDS
        fits &= reach[1:] - reach[row_start] <= self._row_characters
        counts = np.bincount(row[fits], minlength=self._group_rows)
        sizes = np.bincount(row[fits], lengths[fits], self._group_rows).astype(int)
        characters = self._ids(codes[ranges(starts[fits], lengths[fits])])

        def rows(values: np.ndarray, dtype: type) -> np.ndarray:
            return fill_rows(values[fits].astype(dtype), counts, BLOCK_WORDS)

        spellings = Spellings(
            fill_rows(characters, sizes, self._row_characters), rows(lengths, np.int32)
        )
        inputs = Batch(spellings, rows(passage[first], np.int32))
        return Examples(
            inputs, rows(self._rows[words[sources]], np.int32), rows(shares, np.float32)
        )
