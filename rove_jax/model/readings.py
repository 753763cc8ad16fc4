"""The two products of a word's few readings, each of which is the other's gradient.

Derived automatically, both become batches of tiny matrix products, which a CPU does slowly.
"""

import jax
import jax.numpy as jnp

from rove_jax.model.scan import Pair


@jax.custom_vjp
def weighted_sum(vectors: jax.Array, weights: jax.Array) -> jax.Array:
    """(..., width) from (..., some, width) vectors and (..., some) weights."""
    parts = (vectors[..., k, :] * weights[..., k, None] for k in range(weights.shape[-1]))
    return sum(parts, start=jnp.zeros((), jnp.float32))


@jax.custom_vjp
def dots(vectors: jax.Array, query: jax.Array) -> jax.Array:
    """(..., some) from (..., some, width) vectors and a (..., width) query."""
    return jnp.einsum("...kw,...w->...k", vectors, query, precision="highest")


def _sum_backward(saved: Pair, grad: jax.Array) -> Pair:
    vectors, weights = saved
    return weights[..., None] * grad[..., None, :], dots(vectors, grad)


def _dots_backward(saved: Pair, grad: jax.Array) -> Pair:
    vectors, query = saved
    return grad[..., None] * query[..., None, :], weighted_sum(vectors, grad)


weighted_sum.defvjp(lambda *pair: (weighted_sum(*pair), pair), _sum_backward)
dots.defvjp(lambda *pair: (dots(*pair), pair), _dots_backward)
