"""The LSTM's recurrence as a pure function."""

import functools

import jax
import jax.numpy as jnp

from rove_jax.model.products import product, transposed
from rove_jax.model.scan import Pair, shifted


def _cell(gates: jax.Array, c: jax.Array) -> Pair:
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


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
    def advance(state: Pair, step: Pair) -> tuple[Pair, tuple[jax.Array, ...]]:
        h, c = (part * step[1] for part in state)
        gates = step[0] + product(h, kernel, precision)
        state = _cell(gates, c)
        return state, (state[0], gates, c)

    zeros = jnp.zeros((drive.shape[1], len(kernel)), jnp.float32)
    outputs, gates, cells = jax.lax.scan(advance, (zeros, zeros), (drive, keep), reverse=reverse)[1]
    return outputs, (kernel, keep, outputs, gates, cells)


def _backward(
    reverse: bool, precision: str, saved: tuple[jax.Array, ...], grad: jax.Array
) -> tuple[jax.Array, jax.Array, None]:
    """Written out so that the kernel's gradient is one large product, not a small one a step."""
    kernel, keep, outputs, gates, cells = saved
    kernel = transposed(kernel)

    def retreat(later: Pair, step: tuple[jax.Array, ...]) -> tuple[Pair, jax.Array]:
        grad, gates, c, keep = step
        to_gates, to_cell = jax.vjp(_cell, gates, c)[1]((later[0] + grad, later[1]))
        return (product(to_gates, kernel, precision) * keep, to_cell * keep), to_gates

    zeros = jnp.zeros_like(grad[0])
    steps = (grad, gates, cells, keep)
    to_drive = jax.lax.scan(retreat, (zeros, zeros), steps, reverse=not reverse)[1]
    inputs = (shifted(outputs, -1 if reverse else 1) * keep).reshape(-1, outputs.shape[-1])
    to_kernel = product(transposed(inputs), to_drive.reshape(inputs.shape[0], -1), precision)
    return to_drive, to_kernel, None


lstm_recurrence.defvjp(_forward, _backward)
