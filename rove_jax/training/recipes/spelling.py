"""The spelling part of the targets: a linear code under which a misspelling stays near its word.

It keeps names, numbers and the forms of one word apart, where meaning alone would not. The code is
a projection of the network's own input, so the network can apply it to words that it never met.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rove_jax.config import Config, override
from rove_jax.model.bme import SPARE_COLUMNS, Spellings, bme
from rove_jax.model.ngrams import ngram_sums
from rove_jax.serving.inference import map_words
from rove_jax.serving.neighbors import unit
from rove_jax.serving.packing import spell
from rove_jax.training.data.batches import LONGEST_WORD, Examples, Sampler
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, Vocabulary
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.step import State
from rove_jax.training.objectives import choice_loss

_CANDIDATES = 20_000
_MOST_PASSES = 10  # over the candidates, so that a small vocabulary is done quickly
_LEARNING_RATE = 0.04
_BATCHES = {"train.lone_share": 1, "train.lone_power": 0.4, "train.batch_rows": 12}


def _width(config: Config) -> int:
    targets, dim = config.targets, config.model.dim
    share = targets.spelling**2 / (1 + targets.spelling**2)
    return min(dim, math.ceil(1.5 * dim * share))


def _feature_weights(letters: int, config: Config) -> np.ndarray:
    """(features, 1), for each column of BME and then for each n-gram bucket."""
    model, targets, block = config.model, config.targets, letters + SPARE_COLUMNS
    return np.repeat(
        np.array([targets.begin, targets.letters, targets.end, targets.ngrams], np.float32),
        [model.n_begin * block, block, model.n_end * block, model.ngram_buckets],
    )[:, None]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _project(config: Config, letters: int, rows: jax.Array, spellings: Spellings) -> jax.Array:
    """(words, width) for one flat list of words, from (features, width) rows."""
    model = config.model
    counts = bme(spellings, letters, model.n_begin, model.n_end)
    kernel, table = jnp.split(rows, [counts.shape[1]])
    return counts @ kernel + (ngram_sums(spellings, table, model.ngram_sizes) if len(table) else 0)


def spelling_stage(
    corpus: Corpus,
    vocabulary: Vocabulary,
    numbers: np.ndarray,
    alphabet: str,
    config: Config,
    devices: Devices,
) -> Stage:
    """Teaches a random projection to find each noisy word's own among the commonest `numbers`.

    The stage is so short that every device does all of it.
    """
    numbers = numbers[np.argsort(-vocabulary.counts[numbers], kind="stable")[:_CANDIDATES]]
    batches = override(config, _BATCHES)
    sampler = Sampler(corpus, vocabulary, numbers, alphabet, batches)
    words = [word[:LONGEST_WORD] for word in vocabulary.words(numbers)]
    characters, lengths = spell(words, alphabet)
    candidates = devices.replicate(Spellings(characters, lengths.astype(np.int32)))
    size = batches.train.batch_rows * BLOCK_WORDS
    steps = math.ceil(min(config.targets.spelling_words, _MOST_PASSES * len(numbers)) / size)
    project = functools.partial(_project, config, len(alphabet))
    weights, adam = _feature_weights(len(alphabet), config), optax.scale_by_adam()

    def initial_state() -> State:
        shape = (len(weights), _width(config))
        rows = weights * np.random.default_rng(config.seed).standard_normal(shape, np.float32)
        return State({"rows": rows}, adam.init(rows))

    def loss(rows: jax.Array, examples: Examples, candidates: Spellings) -> jax.Array:
        vectors = jax.vmap(project, (None, 0))(rows, examples.inputs.spellings)
        return choice_loss(vectors, examples, project(rows, candidates), config)

    @functools.partial(jax.jit, donate_argnums=0, out_shardings=devices.everywhere)
    def update(
        state: State, examples: Examples, candidates: Spellings, rate: jax.Array
    ) -> tuple[State, jax.Array]:
        rows = state.params["rows"]
        value, grad = jax.value_and_grad(loss)(rows, examples, candidates)
        direction, moments = adam.update(grad, state.optimizer)
        return State({"rows": rows - rate * weights * direction}, moments), value

    return Stage(
        name="spelling",
        steps=steps if config.targets.spelling else 0,
        words_a_step=size,
        initial_state=initial_state,
        batch=lambda step: devices.replicate(sampler.group(step, 0)),
        update=lambda state, batch, step: update(
            state, batch, candidates, np.float32(_LEARNING_RATE * (1 - step / steps))
        ),
    )


def spelling_vectors(
    words: list[str], rows: np.ndarray, alphabet: str, config: Config
) -> np.ndarray:
    """(words, width) unit vectors, from the stage's (features, width) rows."""
    project = functools.partial(_project, config, len(alphabet), jnp.asarray(rows))
    return unit(map_words(project, words, alphabet))
