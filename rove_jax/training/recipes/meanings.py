"""The lexicon's rows: from a vector for each word, and then fitted to a teacher's texts."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.config import Config
from rove_jax.forward.operations import Params
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import SavedModel
from rove_jax.training.data.corpus import BLOCK_WORDS
from rove_jax.training.data.texts import CleanSampler, Examples, Lessons
from rove_jax.training.engine import losses
from rove_jax.training.engine.devices import group_rows
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.step import Descent, descent_stage

PACES = {"meanings": 0.2, "log_weights": 2.0}
"""A row's coordinates are small, and a logarithm has far to go."""

_VECTORS_AT_ONCE = 4096
_BATCH_GROWTH = 4  # A step updates every row, so it should be worth that.
_LEARNING_RATE = 0.015


class Axes(NamedTuple):
    """A teacher's space, centred and cut to its principal axes."""

    mean: np.ndarray  # (inputs,)
    axes: np.ndarray  # (inputs, width)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(vectors, width) unit vectors, of the same dtype."""
        parts = np.split(vectors, range(_VECTORS_AT_ONCE, len(vectors), _VECTORS_AT_ONCE))
        turned = (unit((unit(part.astype(np.float32)) - self.mean) @ self.axes) for part in parts)
        return np.concatenate([part.astype(vectors.dtype) for part in turned])


def principal_axes(vectors: np.ndarray, weights: np.ndarray, width: int, whitening: float) -> Axes:
    """`whitening` of 0 keeps each axis's variance, and 0.5 makes them all equal."""
    vectors, weights = (
        unit(vectors.astype(np.float32)),
        (weights / weights.sum()).astype(np.float32),
    )
    mean = weights @ vectors
    vectors -= mean
    variances, axes = np.linalg.eigh(((vectors.T * weights) @ vectors).astype(np.float64))
    axes *= np.sign(
        axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))]
    )  # LAPACK leaves signs open.
    # The faint axes of a small corpus are noise. Hence the floor, and less whitening of few words.
    strength = whitening * min(1, len(vectors) / (10 * vectors.shape[1]))
    scales = np.maximum(variances, 0.05 * variances.max() + 1e-12) ** -strength
    return Axes(mean, (axes * scales)[:, ::-1][:, :width].astype(np.float32))


def importance(frequencies: np.ndarray, rarity: float) -> np.ndarray:
    """(words,) smooth inverse frequency (Arora et al., 2017)."""
    # Where there are few different words all are frequent; the typical one keeps half its weight.
    ranked = np.sort(frequencies)
    rarity = max(rarity, ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)])
    return rarity / (rarity + frequencies)


def shared_rows(
    vectors: np.ndarray, frequencies: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """The words that keep a row, and each word's row. `vectors` are units, commonest first.

    A word gives up its row if it is rare and close to a commoner one, as a word's forms are.
    """
    if len(vectors) <= limit:
        return np.arange(len(vectors)), np.arange(len(vectors))
    size, closest = 1024, []
    for start in range(0, len(vectors), size):
        cosines = vectors[start : start + size] @ vectors[: start + size].T
        cosines[:, start:][np.triu_indices(len(cosines))] = -1
        closest.append(cosines.max(axis=1))
    need = (1 - np.concatenate(closest)) * frequencies**0.5
    owners = np.sort((-need).argsort(kind="stable")[:limit])
    kept = np.ascontiguousarray(vectors[owners].T)
    parts = np.split(vectors, range(size, len(vectors), size))
    row = np.concatenate([(part @ kept).argmax(axis=1) for part in parts])
    row[owners] = np.arange(limit)
    return owners, row


def text_loss(vectors: jax.Array, examples: Examples) -> jax.Array:
    """One less the cosine of a text's target with the sum of its (rows, steps, width) vectors."""
    targets = jnp.asarray(examples.targets, jnp.float32)
    numbers = 1 + jnp.arange(targets.shape[1])
    is_in_text = (examples.passage[:, None, :] == numbers[:, None]).astype(jnp.float32)
    sums = jnp.einsum("rts,rsw->rtw", is_in_text, vectors, precision="highest")
    cosines = jnp.sum(losses.unit(sums) * targets, axis=-1)
    return losses.mean_where(1 - cosines, targets.any(axis=-1))


def meanings_stage(lessons: Lessons, model: SavedModel, config: Config) -> Stage:
    """Fits the rows and weights so that a clean text's sum has the direction of its target."""
    assert model.index is not None
    rows = _BATCH_GROWTH * (config.train.early_rows or config.train.batch_rows)
    sampler = CleanSampler(lessons, model, group_rows(rows), rows // group_rows(rows))

    def loss(params: Params, row: jax.Array, examples: Examples, key: jax.Array) -> jax.Array:
        weights = jnp.exp(params["log_weights"])[examples.words]
        return text_loss(params["meanings"][row[examples.words]] * weights[..., None], examples)

    params = {name: model.params[name] for name in PACES}
    descent = Descent(loss, params, model.index.row, _LEARNING_RATE, PACES)
    steps = math.ceil(config.targets.meaning_passes * sampler.steps_a_pass())
    return descent_stage(
        "meanings", descent, sampler.groups, rows, steps, rows * BLOCK_WORDS, config
    )
