"""Context: choosing among a noisy word's readings, and composing the clean text's vector."""

import math

import jax
import jax.numpy as jnp

from rove_jax.config import Config
from rove_jax.forward.lexicon import Lexicon
from rove_jax.forward.operations import Params
from rove_jax.forward.reading import LexiconNetwork
from rove_jax.model.network import assemble
from rove_jax.serving.saved import SavedModel
from rove_jax.training.data.corpus import BLOCK_WORDS
from rove_jax.training.data.texts import Examples, Lessons, NoisySampler
from rove_jax.training.engine.devices import group_rows
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.losses import mean_where
from rove_jax.training.engine.step import Descent, descent_stage
from rove_jax.training.recipes import meanings, spelling

_CHOICE_WEIGHT = 0.3
_PACES = {**meanings.PACES, "evidence": 4.0, "cues": 2.0, "output": 0.1, "emphasis": 0.3}
_CONTINUING_RATE = 0.3
_DEFAULT_PASSES, _MOST_DEFAULT_WORDS = 4, 8_000_000


def context_loss(network: LexiconNetwork, examples: Examples) -> jax.Array:
    """The text's distance from its target, plus the cross-entropy of each word's reading."""
    found, passage = jax.tree.map(lambda x: x.swapaxes(0, 1), (examples.words, examples.passage))
    read = network.read_texts(network.weigh(found), passage)
    log_shares = jax.nn.log_softmax(read.logits)
    right = jnp.take_along_axis(log_shares, examples.answers.T[..., None], axis=-1)[..., 0]
    distance = meanings.text_loss(network.meanings(read).swapaxes(0, 1), examples)
    return distance + _CHOICE_WEIGHT * mean_where(-right, (passage > 0) & (examples.answers.T >= 0))


def context_sampler(lessons: Lessons, model: SavedModel, config: Config) -> NoisySampler:
    rows = config.train.batch_rows
    return NoisySampler(lessons, model, group_rows(rows), rows // group_rows(rows), config)


def context_stage(
    sampler: NoisySampler, model: SavedModel, learns_meanings: bool, config: Config
) -> Stage:
    """Without `learns_meanings` the targets are the lexicon's own, and its rows are fixed."""
    rows = config.train.batch_rows
    fixed = {*spelling.WEIGHTS, "spelling", *(() if learns_meanings else meanings.PACES)}

    def loss(
        params: Params, constants: tuple[Params, Lexicon], examples: Examples, key: jax.Array
    ) -> jax.Array:
        module = assemble(config.model, len(model.alphabet), params | constants[0], constants[1])
        network = module.forward(key)
        assert isinstance(network, LexiconNetwork)
        return context_loss(network, examples)

    descent = Descent(
        loss,
        {name: x for name, x in model.params.items() if name not in fixed},
        ({name: x for name, x in model.params.items() if name in fixed}, model.lexicon),
        config.train.learning_rate * (_CONTINUING_RATE if config.init_from else 1),
        _PACES,
    )
    size = rows * BLOCK_WORDS
    usual = min(_DEFAULT_PASSES * sampler.steps_a_pass() * size, _MOST_DEFAULT_WORDS)
    steps = math.ceil((config.train.words or usual) / size)
    return descent_stage(
        "context", descent, sampler.groups, rows, steps, size, config, suits_workers=True
    )
