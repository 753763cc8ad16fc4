"""The dense layer and dropout that the network is built from."""

import jax
import jax.numpy as jnp
from flax import nnx

from rove_jax.model.products import product


class Dense(nnx.Module):
    """`nnx.Linear` on our mixed-precision product. `gain` scales the initial variance."""

    def __init__(
        self, inputs: int, outputs: int, precision: str, rngs: nnx.Rngs, gain: float = 1.0
    ) -> None:
        noise = jax.random.normal(rngs.params(), (inputs, outputs), jnp.float32)
        self.kernel = nnx.Param(noise * (gain / inputs) ** 0.5)
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32))
        self.precision = precision

    def __call__(self, x: jax.Array) -> jax.Array:
        """(..., inputs) to float32 (..., outputs)."""
        return product(x, self.kernel[...], self.precision) + self.bias[...]


def dropout(x: jax.Array, rate: float, key: jax.Array) -> jax.Array:
    """Zeroes a share of (..., width) values. The rate is rounded to a multiple of 1/256."""
    # A random byte for each value needs a quarter of the draws that `bernoulli` makes.
    words = jax.random.bits(key, (*x.shape[:-1], -(-x.shape[-1] // 4)), jnp.uint32)
    draws = jnp.concatenate([words >> shift & 255 for shift in (0, 8, 16, 24)], axis=-1)
    threshold = round(rate * 256)
    return jnp.where(draws[..., : x.shape[-1]] >= threshold, x * (256 / (256 - threshold)), 0)
