"""The spelling code: a linear map of BME and n-grams that keeps a misspelling near its word."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.config import Config, override
from rove_jax.forward.operations import Params
from rove_jax.forward.spelling import BAG_COLUMNS, SPARE_COLUMNS, Spellings, spell
from rove_jax.model.operations import JaxOperations
from rove_jax.model.products import transposed
from rove_jax.serving.packing import fill_rows
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import lengths_of, ranges, to_codes
from rove_jax.training.data.corpus import BLOCK_WORDS, Vocabulary
from rove_jax.training.data.noisy import LONGEST_WORD, Noise
from rove_jax.training.engine.devices import Devices, group_rows
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.losses import mean_where, unit
from rove_jax.training.engine.step import Descent, descent_stage
from rove_jax.training.engine.workers import one_by_one

WEIGHTS = ("input", "ngrams", "lengths")
"""What this stage learns."""

_MOST_PASSES = 50  # over the entries, so that a small lexicon is done quickly
_FEWEST_STEPS = 60
_LEARNING_RATE = 0.01
_FIRST_SHARPNESS = 25.0
_RARE_LETTER = 0.25
_RUN = 16  # words that are next to each other in some alphabetical order
_ROW_CHARACTERS = 12 * BLOCK_WORDS
_TIERS = (2000, 8000, 32_000, None)  # Drawing evenly from these favours common words.


class Pairs(NamedTuple):
    clean: Spellings
    noisy: Spellings
    word: np.ndarray  # int32 (rows, steps)


class LoneWords:
    """Words with a misspelling of each."""

    def __init__(self, words: list[str], alphabet: str, config: Config) -> None:
        self._vocabulary = Vocabulary(
            to_codes("".join(words)), lengths_of(words), np.ones(len(words))
        )
        always = {"noise.typing": 0.8, "noise.character": 0.2, "noise.character_level": 0.3}
        self._noise, self._ids = Noise(override(config, always), alphabet), character_ids(alphabet)

    def draw(self, numbers: np.ndarray, rng: np.random.Generator) -> tuple[Spellings, Spellings]:
        """Flat lists, clean and then noisy. A noisy word may have no letters left."""
        clean = self._vocabulary.spell(numbers, LONGEST_WORD)
        noisy = self._noise.lone_words(*clean, rng)
        return (
            Spellings(self._ids(clean[0]), clean[1].astype(np.int32)),
            Spellings(self._ids(noisy[0]), noisy[1].astype(np.int32)),
        )


def choice_loss(
    noisy: jax.Array, clean: jax.Array, word: jax.Array, sharpness: jax.Array, ops: JaxOperations
) -> jax.Array:
    """(words,) cross-entropies of finding each of (words, width) codes' own among the clean."""
    noisy, clean = unit(noisy) * sharpness, unit(clean)
    right = jnp.sum(noisy * clean, axis=-1)
    odds = jnp.exp(ops.product(noisy, transposed(clean)) - right[:, None])
    return jnp.log1p(jnp.where(word[:, None] != word, odds, 0).sum(axis=-1))


def spelling_stage(
    words: list[str],
    alphabet: str,
    params: Params,
    config: Config,
    devices: Devices,
    known_letters: int = 0,
) -> Stage:
    """Teaches the code to pick each noisy word's own out of a batch. `words` are commonest first.

    A batch is made of runs of words that begin or end alike, which are the hard ones to tell
    apart. That teaches as much as a softmax over the whole lexicon, at a small part of the work.
    With `known_letters`, only the BME rows of the alphabet's later letters learn, so that no code
    of a word in the known ones changes.
    """
    rows = min(config.train.early_rows or config.train.batch_rows, 32)
    rows = devices.count * math.ceil(rows / devices.count)
    lone, ops = LoneWords(words, alphabet, config), JaxOperations(config.model)
    orders = [
        np.argsort(np.array([word[::way] for word in words[:tier]], object), kind="stable")
        for tier in _TIERS
        for way in (1, 1, -1)
    ]

    def group(step: int, number: int) -> Pairs:
        rng = np.random.default_rng([config.seed, step, number])
        size = group_rows(rows) * BLOCK_WORDS
        drawn = (orders[i] for i in rng.integers(len(orders), size=size // _RUN))
        runs = [
            order.take(rng.integers(len(order)) + np.arange(_RUN), mode="wrap") for order in drawn
        ]
        numbers = rng.permutation(np.concatenate(runs))
        clean, noisy = map(_in_rows, lone.draw(numbers, rng))
        return Pairs(clean, noisy, numbers.reshape(-1, BLOCK_WORDS).astype(np.int32))

    def loss(params: Params, is_free: Params, batch: Pairs, key: jax.Array) -> jax.Array:
        params = jax.tree.map(lambda free, x: jnp.where(free, x, ops.constant(x)), is_free, params)
        sides = (spell(ops, params, config.model, len(alphabet), side) for side in batch[:2])
        clean, noisy = (side.hidden.reshape(batch.word.size, -1) for side in sides)
        sharpness = _FIRST_SHARPNESS * jnp.exp(jnp.minimum(params["sharpness"], 0.5))
        losses = choice_loss(noisy, clean, jnp.ravel(batch.word), sharpness, ops)
        return mean_where(losses, ((batch.clean.lengths > 0) & (batch.noisy.lengths > 0)).ravel())

    learnt = {name: params[name] for name in WEIGHTS if name in params}
    learnt["sharpness"] = np.zeros((), np.float32)
    is_free = jax.tree.map(lambda _: np.bool_(not known_letters), learnt)
    if known_letters:
        column = np.arange(len(params["input"]["kernel"])) % (len(alphabet) + SPARE_COLUMNS)
        is_free["input"]["kernel"] = ((column >= known_letters) & (column < len(alphabet)))[:, None]
    descent = Descent(loss, learnt, is_free, _LEARNING_RATE)
    size = rows * BLOCK_WORDS
    enough = max(_MOST_PASSES * len(words), _FEWEST_STEPS * size)
    steps = math.ceil(min(config.targets.spelling_words, enough) / size)
    return descent_stage("spelling", descent, one_by_one(group), rows, steps, size, config)


def weighed_letters(
    layer: np.ndarray, bags: np.ndarray, frequencies: np.ndarray, removed: float = 0.3
) -> np.ndarray:
    """The layer `spelling`, with rare letters counting for more and the usual mix for less.

    All long texts have the usual mix, so in full it would make them alike. The share that is
    not `removed` tells how long a text is. `bags` are the lexicon's (words, BAG_COLUMNS) bags.
    """
    counts = frequencies @ bags + 1e-12
    usual = counts / counts.sum()
    weights = np.maximum(BAG_COLUMNS * usual, _RARE_LETTER) ** -0.25
    mixing = (np.eye(BAG_COLUMNS) - removed * usual) * weights
    return np.concatenate([layer[:-BAG_COLUMNS], mixing @ layer[-BAG_COLUMNS:]], dtype=np.float32)


def _in_rows(words: Spellings) -> Spellings:
    """Rows of `BLOCK_WORDS`. The few words past the end of an overfull row get a length of 0."""
    lengths = words.lengths.reshape(-1, BLOCK_WORDS)
    kept = lengths * (lengths.cumsum(axis=1) <= _ROW_CHARACTERS)
    sizes = lengths.sum(axis=1)
    characters = words.characters[ranges(sizes.cumsum() - sizes, kept.sum(axis=1))]
    return Spellings(fill_rows(characters, kept.sum(axis=1), _ROW_CHARACTERS), kept)
