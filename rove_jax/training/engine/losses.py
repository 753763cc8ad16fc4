"""Pieces that several stages' losses share."""

import jax
import jax.numpy as jnp


def unit(x: jax.Array) -> jax.Array:
    """Scaled to length 1 along the last axis, with a gradient that stays finite at zero."""
    return x * jax.lax.rsqrt(jnp.sum(x**2, axis=-1, keepdims=True) + 1e-6)


def mean_where(losses: jax.Array, counted: jax.Array) -> jax.Array:
    return jnp.where(counted, losses, 0).sum() / jnp.maximum(counted.sum(dtype=jnp.float32), 1)
