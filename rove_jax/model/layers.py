"""The dense layer and dropout that the network is built from."""

import jax
import jax.numpy as jnp
from flax import nnx


def normal(rngs: nnx.Rngs, shape: tuple[int, ...], deviation: float) -> nnx.Param:
    return nnx.Param(deviation * jax.random.normal(rngs.params(), shape, jnp.float32))


class Dense(nnx.Module):
    """The weights of a dense layer. `gain` scales the initial variance."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs, gain: float = 1.0) -> None:
        self.kernel = normal(rngs, (inputs, outputs), (gain / inputs) ** 0.5)
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32))

    def weights(self) -> dict[str, jax.Array]:
        return {"kernel": jnp.asarray(self.kernel[...]), "bias": jnp.asarray(self.bias[...])}


def dropout(x: jax.Array, rate: float, key: jax.Array) -> jax.Array:
    """Zeroes a share of (..., width) values. The rate is rounded to a multiple of 1/256."""
    # A random byte for each value needs a quarter of the draws that `bernoulli` makes.
    words = jax.random.bits(key, (*x.shape[:-1], -(-x.shape[-1] // 4)), jnp.uint32)
    draws = jnp.concatenate([words >> shift & 255 for shift in (0, 8, 16, 24)], axis=-1)
    threshold = round(rate * 256)
    return jnp.where(draws[..., : x.shape[-1]] >= threshold, x * (256 / (256 - threshold)), 0)
