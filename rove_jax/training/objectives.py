"""The losses. Negatives from the batch are taken from all devices, and are never the target."""

import jax
import jax.numpy as jnp

from rove_jax.config import Config
from rove_jax.model.products import product, transposed
from rove_jax.training.data.batches import Examples

_SHARPNESS = 10.0  # the inverse of the softmax's temperature
_CHOICE_SHARPNESS = 25.0


def _unit(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.sum(x**2, axis=-1, keepdims=True) + 1e-6)


def _spread(x: jax.Array, count: int) -> jax.Array:
    """At most `count` of the (rows, steps, ...) entries, evenly spaced over the whole batch."""
    flat = x.reshape(-1, *x.shape[2:])
    return flat[:: -(-len(flat) // count)]


def _negative_cosines(
    units: jax.Array, pool: jax.Array, word: jax.Array, is_real: jax.Array, config: Config
) -> tuple[jax.Array, jax.Array]:
    """(rows, steps, negatives) cosines with a sample of `pool`, and which of them may count."""
    pool, pool_word, pool_is_real = (
        _spread(x, config.train.negatives) for x in (pool, word, is_real)
    )
    cosines = product(units, transposed(pool), config.model.precision)
    return cosines, pool_is_real & (word[..., None] != pool_word)


def _mean(losses: jax.Array, counted: jax.Array) -> jax.Array:
    return jnp.where(counted, losses, 0).sum() / jnp.maximum(counted.sum(dtype=jnp.float32), 1)


def target_loss(
    vectors: jax.Array, examples: Examples, table: jax.Array, config: Config
) -> jax.Array:
    """Squared error from the clean words' targets, plus a softmax that tells words apart.

    `vectors` is (rows, steps, dim) and `table` is (words, dim). Squared error makes a word that
    cannot be recognised short, so that it does little harm to its text's mean.
    """
    sources, shares = jnp.asarray(examples.sources), jnp.asarray(examples.shares)
    targets = sum(table[sources[..., k]] * shares[..., k, None] for k in range(2))
    is_real = (jnp.asarray(examples.inputs.passage) > 0) & (sources >= 0).all(axis=-1)
    losses = jnp.sum((vectors - targets) ** 2, axis=-1)

    units, goals = _unit(vectors), _unit(jnp.asarray(targets))
    cosines, allowed = _negative_cosines(units, goals, sources[..., 0], is_real, config)
    positive = _SHARPNESS * jnp.sum(units * goals, axis=-1)
    negative = jnp.where(allowed, jnp.exp(_SHARPNESS * cosines), 0).sum(axis=-1)
    losses += config.train.contrast * (jnp.log(jnp.exp(positive) + negative) - positive)
    return _mean(losses, is_real)


def choice_loss(
    vectors: jax.Array, examples: Examples, table: jax.Array, config: Config
) -> jax.Array:
    """The cross-entropy of finding each word's source among all of (words, dim) `table`."""
    units, table, word = _unit(vectors), _unit(table), jnp.asarray(examples.sources)[..., 0]
    cosines = product(units, transposed(table), config.model.precision)
    everything = jnp.log(jnp.exp(_CHOICE_SHARPNESS * cosines).sum(axis=-1))
    losses = everything - _CHOICE_SHARPNESS * jnp.sum(units * table[word], axis=-1)
    return _mean(losses, jnp.asarray(examples.inputs.passage) > 0)


def window_loss(
    vectors: jax.Array, examples: Examples, table: jax.Array, config: Config
) -> jax.Array:
    """The 2016 paper's log sum exp(-cos) over the window plus log sum exp(cos) over negatives."""
    passage, units = jnp.asarray(examples.inputs.passage), _unit(vectors)
    rows, steps = passage.shape
    distance = abs(jnp.arange(steps)[:, None] - jnp.arange(steps))
    in_window = (distance > 0) & (distance <= config.train.window)
    in_window = in_window & (passage[:, :, None] == passage[:, None, :])
    near = jnp.where(in_window, jnp.exp(-jnp.einsum("rsd,rtd->rst", units, units)), 0).sum(axis=-1)

    word = jnp.asarray(examples.sources)[..., 0]
    cosines, allowed = _negative_cosines(units, units, word, passage > 0, config)
    place = jnp.arange(rows)[:, None] * (steps + config.train.window) + jnp.arange(steps)
    allowed &= abs(place[..., None] - _spread(place, config.train.negatives)) > config.train.window
    far = jnp.where(allowed, jnp.exp(cosines), 0).sum(axis=-1)
    # A word alone on its line has no window, and is only pushed away from the negatives.
    near, far = (jnp.log(jnp.where(total > 0, total, 1)) for total in (near, far))
    return _mean(near + far, passage > 0)


OBJECTIVES = {"targets": target_loss, "window": window_loss}
