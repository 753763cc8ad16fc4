"""The papers' own training: words in one window should have like vectors, and others unlike."""

import math

import jax
import jax.numpy as jnp

from rove_jax.config import Config
from rove_jax.forward.operations import Params
from rove_jax.model.network import assemble
from rove_jax.model.products import product, transposed
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus
from rove_jax.training.data.running_text import Rows, Sampler
from rove_jax.training.engine.devices import group_rows
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.losses import mean_where, unit
from rove_jax.training.engine.step import Descent, descent_stage
from rove_jax.training.engine.workers import one_by_one


def window_loss(vectors: jax.Array, batch: Rows, config: Config) -> jax.Array:
    """The 2016 paper's log sum exp(-cos) over the window plus log sum exp(cos) over negatives.

    Negatives come from all devices, and are never the word itself.
    """
    passage, word = jnp.asarray(batch.inputs.passage), jnp.asarray(batch.word)
    units, window = unit(vectors), config.train.window
    rows, steps = passage.shape
    distance = abs(jnp.arange(steps)[:, None] - jnp.arange(steps))
    in_window = (distance > 0) & (distance <= window) & (passage[:, :, None] == passage[:, None, :])
    in_row = jnp.einsum("rsd,rtd->rst", units, units, precision="highest")
    near = jnp.where(in_window, jnp.exp(-in_row), 0).sum(axis=-1)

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


def window_stage(corpus: Corpus, alphabet: str, params: Params, config: Config) -> Stage:
    def loss(params: Params, constants: None, batch: Rows, key: jax.Array) -> jax.Array:
        vectors = assemble(config.model, len(alphabet), params)(batch.inputs, key)
        return window_loss(vectors, batch, config)

    rows = config.train.batch_rows
    size = rows * BLOCK_WORDS
    steps = math.ceil((config.train.words or min(max(30 * len(corpus), 200_000), 5_000_000)) / size)
    descent = Descent(loss, params, None, config.train.learning_rate)
    groups = one_by_one(Sampler(corpus, alphabet, group_rows(rows), config).group)
    return descent_stage("window", descent, groups, rows, steps, size, config, suits_workers=True)
