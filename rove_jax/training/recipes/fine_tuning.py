"""Fine-tuning for a classifier: moving the vectors so that a text's neighbours give its class.

The loss is that of kernel ridge regression on the rest of the batch, which has a closed form. No
head is learnt beside the network, so the two cannot learn the training texts by heart together.
"""

import dataclasses
import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rove_jax.config import ModelConfig
from rove_jax.forward.lexicon import Lexicon
from rove_jax.forward.operations import Array, Params
from rove_jax.model.network import assemble
from rove_jax.serving.packing import round_up
from rove_jax.serving.saved import SavedModel
from rove_jax.training.data.labelled import PackedTexts
from rove_jax.training.engine.losses import mean_where, unit
from rove_jax.training.heads import NARROWNESS

# Tuning the output layer or the entries' weights as well scored lower on held-out texts.
_CONTEXT = ("chooser", "query", "trust", "summary", "encoder", "emphasis")
_CONTEXT_RATE, _SHIFT_RATE = 1e-3, 3e-3
_ADAM = optax.scale_by_adam(b2=0.99)
_WARM_UP = 3  # steps

_FEWEST_OCCURRENCES = 2  # A word that occurs once would only learn that text's class.
_MOST_ANCHORS = 2048
# An anchor's pull is exp(_FALL * (cosine - 1)): none below a cosine of .23, and full from .5.
_FALL, _LEAST_PULL, _FULL_PULL = 6.0, 0.01, 0.05
_ROWS_AT_ONCE = 4096


class _Fixed(NamedTuple):
    params: Params
    lexicon: Lexicon
    anchors: Array  # (anchors, width): the meanings of the texts' common words; zeros pad


class State(NamedTuple):
    """Weights are those of `_CONTEXT`, and (anchors, width) "shifts" of meaning."""

    params: Params
    average: Params  # over the steps, the later ones counting more; this is the result
    optimizer: optax.OptState
    steps: jax.Array


class FineTuning:
    """Tunes a lexicon model's context and meanings.

    Each common word of the texts is an anchor that learns a shift, and every word moves with the
    anchors near it. So `transferred` follows `transfer` even if no training text has it.
    """

    def __init__(self, model: SavedModel, occurrences: np.ndarray, classes: int) -> None:
        """`occurrences` are the (entries,) counts in the training texts."""
        assert model.lexicon is not None
        counts = np.bincount(model.lexicon.row, occurrences)
        commonest = (-counts).argsort(kind="stable")[:_MOST_ANCHORS]
        anchors = model.params["meanings"][commonest[counts[commonest] >= _FEWEST_OCCURRENCES]]
        # Padded, so that the folds of a cross-validation can share one compiled step.
        anchors = np.pad(anchors, [(0, round_up(len(anchors), 256) - len(anchors)), (0, 0)])
        self._model, self._classes = model, classes
        self._network = model.config, len(model.alphabet)
        self._fixed = jax.device_put(_Fixed(model.params, model.lexicon, anchors))

    def start(self) -> State:
        params = {name: x for name, x in self._model.params.items() if name in _CONTEXT}
        params["shifts"] = np.zeros(self._fixed.anchors.shape, np.float32)
        return _start(params)

    def advance(self, state: State, batches: Iterable[PackedTexts], ridge: float) -> State:
        """One step for each batch. `state` stays valid, so that the caller can go back to it."""
        for batch in batches:
            # The next batch is made during a step; waiting here keeps more from piling up.
            state = jax.block_until_ready(state)
            state = _step(*self._network, self._classes, state, self._fixed, batch, ridge)
        return state

    def vectors(self, state: State, batches: list[PackedTexts]) -> np.ndarray:
        """(texts, dim) directions, as `model(state)` would give them."""
        found = [_vectors(*self._network, state.average, self._fixed, batch) for batch in batches]
        return np.concatenate(found)[np.concatenate([batch.labels for batch in batches]) >= 0]

    def model(self, state: State) -> SavedModel:
        params = self._model.params | jax.tree.map(np.array, state.average)
        shifts, meanings = params.pop("shifts"), params["meanings"]
        parts = np.split(meanings, range(_ROWS_AT_ONCE, len(meanings), _ROWS_AT_ONCE))
        params["meanings"] = np.concatenate([_moved(x, self._fixed.anchors, shifts) for x in parts])
        return dataclasses.replace(self._model, params=params)


def left_out_scores(
    vectors: jax.Array, labels: jax.Array, classes: int, ridge: jax.Array
) -> jax.Array:
    """(texts, classes): what kernel ridge regression on the others predicts for each text.

    `vectors` are (texts, dim), of length 1. A label of -1 marks padding.
    """
    is_text = (labels >= 0).astype(jnp.float32)[:, None]
    directions = unit(vectors - (vectors * is_text).sum(axis=0) / is_text.sum())
    cosines = jnp.dot(directions, directions.T, precision="highest")
    kernel = jnp.exp(NARROWNESS * (cosines - 1)) * is_text * is_text.T
    inverse = jnp.linalg.inv(kernel + ridge * jnp.eye(len(labels)))
    targets = jax.nn.one_hot(labels, classes)
    shares = targets.sum(axis=0) / is_text.sum()
    residuals = jnp.dot(inverse, targets - shares, precision="highest")
    return targets - residuals / jnp.diag(inverse)[:, None]


@jax.jit
def _moved(meanings: jax.Array, anchors: jax.Array, shifts: jax.Array) -> jax.Array:
    """(rows, width) meanings, each moved by the mean of its anchors' (anchors, width) shifts."""
    pulls = jnp.exp(_FALL * (jnp.dot(unit(meanings), unit(anchors).T, precision="highest") - 1))
    pulls = jnp.where(pulls > _LEAST_PULL, pulls, 0)
    total = jnp.maximum(pulls.sum(axis=1, keepdims=True), _FULL_PULL)
    return meanings + jnp.dot(pulls, shifts, precision="highest") / total


@functools.partial(jax.jit, static_argnums=(0, 1))
def _vectors(
    config: ModelConfig, letters: int, params: Params, fixed: _Fixed, batch: PackedTexts
) -> jax.Array:
    """(texts, dim) directions, from a network whose lexicon holds only the batch's entries."""
    entries, weights = batch.entries, fixed.params | params
    meanings = weights["meanings"][fixed.lexicon.row[entries]]
    weights["meanings"] = _moved(meanings, fixed.anchors, weights.pop("shifts"))
    for name in weights.keys() & {"log_weights", "cues"}:
        weights[name] = weights[name].take(entries, axis=0, mode="clip")
    lexicon = fixed.lexicon._replace(row=jnp.arange(len(entries)), keys=fixed.lexicon.keys[entries])
    network = assemble(config, letters, weights, lexicon).forward()
    read = network.read_texts(batch.words, batch.passage)
    words = network.word_vectors(batch.words.own, read, batch.passage * batch.is_counted)
    words, texts = words.reshape(-1, config.dim), batch.passage.ravel() - 1
    return unit(jax.ops.segment_sum(words, texts, len(batch.labels)))


@jax.jit
def _start(params: Params) -> State:
    return State(params, params, _ADAM.init(params), jnp.int32(0))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _step(
    config: ModelConfig,
    letters: int,
    classes: int,
    state: State,
    fixed: _Fixed,
    batch: PackedTexts,
    ridge: jax.Array,
) -> State:
    labels = jnp.asarray(batch.labels)

    def loss(params: Params) -> jax.Array:
        vectors = _vectors(config, letters, params, fixed, batch)
        # Far softer than calibrated logits, so that easy texts count too, and not only outliers.
        logits = np.log(classes) * left_out_scores(vectors, labels, classes, ridge)
        losses = optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, classes))
        return mean_where(losses, labels >= 0)

    def move(path: jax.tree_util.KeyPath, x: jax.Array, direction: jax.Array) -> jax.Array:
        rate = _SHIFT_RATE if path[0].key == "shifts" else _CONTEXT_RATE
        return x - rate * jnp.minimum((state.steps + 1) / _WARM_UP, 1) * direction

    directions, optimizer = _ADAM.update(jax.grad(loss)(state.params), state.optimizer)
    params = jax.tree.map_with_path(move, state.params, directions)
    average = optax.incremental_update(params, state.average, 3 / (state.steps + 3))
    return State(params, average, optimizer, state.steps + 1)
