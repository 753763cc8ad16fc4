"""The papers' own training: words in one window should have like vectors, and others unlike."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.config import Config
from rove_jax.forward.network import Batch
from rove_jax.forward.operations import Params
from rove_jax.forward.spelling import Spellings
from rove_jax.model.network import assemble
from rove_jax.model.products import product, transposed
from rove_jax.serving.packing import fill_rows
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import bounds_of, ranges
from rove_jax.text.tokenize import find_words
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus
from rove_jax.training.data.noisy import LONGEST_WORD, Noise
from rove_jax.training.engine.devices import Devices, group_rows
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.losses import mean_where, unit
from rove_jax.training.engine.step import Descent, descent_stage


class Rows(NamedTuple):
    inputs: Batch
    word: np.ndarray  # int32 (rows, steps): the clean word's number in the vocabulary


class Sampler:
    """Rows of running text."""

    def __init__(self, corpus: Corpus, alphabet: str, config: Config) -> None:
        self._corpus, self._config, self._ids = corpus, config, character_ids(alphabet)
        settings = config.noise
        is_noisy = settings.typing or settings.character or settings.diacritics
        self._noise = Noise(config, alphabet) if is_noisy else None
        self._rows = group_rows(config.train.batch_rows)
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
        characters = self._ids(codes[ranges(starts[fits], lengths[fits])])

        def in_rows(values: np.ndarray) -> np.ndarray:
            return fill_rows(values[fits].astype(np.int32), counts, BLOCK_WORDS)

        spellings = Spellings(fill_rows(characters, sizes, self._row_characters), in_rows(lengths))
        return Rows(Batch(spellings, in_rows(passage[source])), in_rows(words[source]))


def window_loss(vectors: jax.Array, batch: Rows, config: Config) -> jax.Array:
    """The 2016 paper's log sum exp(-cos) over the window plus log sum exp(cos) over negatives.

    Negatives come from all devices, and are never the word itself.
    """
    passage, word = jnp.asarray(batch.inputs.passage), jnp.asarray(batch.word)
    units, window = unit(vectors), config.train.window
    rows, steps = passage.shape
    distance = abs(jnp.arange(steps)[:, None] - jnp.arange(steps))
    in_window = (distance > 0) & (distance <= window) & (passage[:, :, None] == passage[:, None, :])
    near = jnp.where(in_window, jnp.exp(-jnp.einsum("rsd,rtd->rst", units, units)), 0).sum(axis=-1)

    def negatives(x: jax.Array) -> jax.Array:
        flat = x.reshape(-1, *x.shape[2:])
        return flat[:: -(-len(flat) // config.train.negatives)]

    cosines = product(units, transposed(negatives(units)), config.model.precision)
    place = jnp.arange(rows)[:, None] * (steps + window) + jnp.arange(steps)
    allowed = (negatives(passage) > 0) & (word[..., None] != negatives(word))
    allowed &= abs(place[..., None] - negatives(place)) > window
    far = jnp.where(allowed, jnp.exp(cosines), 0).sum(axis=-1)
    # A word alone on its line has no window, and is only pushed away from the negatives.
    near, far = (jnp.log(jnp.where(total > 0, total, 1)) for total in (near, far))
    return mean_where(near + far, passage > 0)


def window_stage(
    corpus: Corpus, alphabet: str, params: Params, config: Config, devices: Devices
) -> Stage:
    def loss(params: Params, constants: None, batch: Rows, key: jax.Array) -> jax.Array:
        vectors = assemble(config.model, len(alphabet), params)(batch.inputs, key)
        return window_loss(vectors, batch, config)

    rows = config.train.batch_rows
    size = rows * BLOCK_WORDS
    steps = math.ceil((config.train.words or min(max(30 * len(corpus), 200_000), 5_000_000)) / size)
    descent = Descent(loss, params, None, config.train.learning_rate)
    group = Sampler(corpus, alphabet, config).group
    return descent_stage("window", descent, group, rows, steps, size, config, devices)
