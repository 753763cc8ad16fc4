"""The LSTM's recurrence as a pure function."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.model.products import kernel_gradient, product, transposed
from rove_jax.model.scan import Pair, shifted

# sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves the gates i, f, g and o together.
_SCALE = np.array([[0.5], [0.5], [1], [0.5]], np.float32)
_FORGET_BIAS = np.array([[0], [1], [0], [0]], np.float32)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def lstm_recurrence(
    drive: jax.Array, kernel: jax.Array, keep: jax.Array, reverse: bool, precision: str
) -> jax.Array:
    """(steps, rows, width) outputs.

    Args:
        drive: (steps, rows, 4 * width), the input's share of the gates i, f, g and o.
        kernel: (width, 4 * width) recurrent weights.
        keep: (steps, rows, 1); 0 where the state starts afresh, otherwise 1.
    """
    return _forward(drive, kernel, keep, reverse, precision)[0]


def _forward(
    drive: jax.Array, kernel: jax.Array, keep: jax.Array, reverse: bool, precision: str
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    def advance(state: Pair, step: Pair) -> tuple[Pair, tuple[Any, ...]]:
        h, c = (part * step[1] for part in state)
        gates = (step[0] + product(h, kernel, precision)).reshape(len(h), 4, -1)
        gates = jnp.tanh((gates + _FORGET_BIAS) * _SCALE) * _SCALE + (1 - _SCALE)
        i, f, g, o = jnp.unstack(gates, axis=1)
        c = f * c + i * g
        h = o * jnp.tanh(c)
        return (h, c), (h, (i, f, g, o), c)

    zeros = jnp.zeros((drive.shape[1], len(kernel)), jnp.float32)
    outputs, gates, cells = jax.lax.scan(advance, (zeros, zeros), (drive, keep), reverse=reverse)[1]
    return outputs, (kernel, keep, outputs, gates, cells)


def _backward(
    reverse: bool, precision: str, saved: tuple[jax.Array, ...], grad: jax.Array
) -> tuple[jax.Array, jax.Array, None]:
    """Written out so that the kernel's gradient is one large product, not a small one a step."""
    kernel, keep, outputs, gates, cells = saved
    kernel = transposed(kernel)
    old_h, old_c = (shifted(x, -1 if reverse else 1) * keep for x in (outputs, cells))

    def retreat(later: Pair, step: tuple[jax.Array, ...]) -> tuple[Pair, jax.Array]:
        grad, (i, f, g, o), c, old_c, keep = step
        squashed = jnp.tanh(c)
        to_h = later[0] + grad
        to_c = later[1] + to_h * o * (1 - squashed**2)
        parts = [
            to_c * g * i * (1 - i),
            to_c * old_c * f * (1 - f),
            to_c * i * (1 - g**2),
            to_h * squashed * o * (1 - o),
        ]
        # On a CPU, arithmetic that XLA fuses into a concatenation is not vectorised.
        to_gates = jnp.concatenate(jax.lax.optimization_barrier(parts), axis=-1)
        return (product(to_gates, kernel, precision) * keep, to_c * f * keep), to_gates

    zeros = jnp.zeros_like(grad[0])
    steps = (grad, gates, cells, old_c, keep)
    to_drive = jax.lax.scan(retreat, (zeros, zeros), steps, reverse=not reverse)[1]
    return to_drive, kernel_gradient(old_h, to_drive, precision), None


lstm_recurrence.defvjp(_forward, _backward)
