"""The SRU's linear recurrence, c[t] = decay[t] * c[t - 1] + drive[t], three ways."""

import functools

import jax
import jax.numpy as jnp

METHODS = ("sequential", "unrolled", "associative")
# The first two are measured (docs/performance.md); the TPU's follows published results.
_FASTEST = {"cpu": "sequential", "gpu": "associative", "tpu": "unrolled"}
_UNROLL = 16

Pair = tuple[jax.Array, jax.Array]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def linear_recurrence(
    decay: jax.Array, drive: jax.Array, reverse: bool = False, method: str = "auto"
) -> jax.Array:
    """float32 (steps, ...) states from a zero start, given (steps, ...) decays and drives.

    A decay of 0 forgets all that came before, which is how texts share a row.
    """
    decay, drive = decay.astype(jnp.float32), drive.astype(jnp.float32)
    if method == "auto":
        method = _FASTEST.get(jax.default_backend(), "sequential")
    if method == "associative":
        return jax.lax.associative_scan(_compose, (decay, drive), reverse=reverse)[1]
    unroll = {"sequential": 1, "unrolled": _UNROLL}[method]
    start = jnp.zeros_like(drive[0])
    return jax.lax.scan(_advance, start, (decay, drive), reverse=reverse, unroll=unroll)[1]


def shifted(x: jax.Array, by: int) -> jax.Array:
    """x[t - by] along the first axis, with zeros past the ends."""
    padding = [(by, -by, 0)] + [(0, 0, 0)] * (x.ndim - 1)
    return jax.lax.pad(x, jnp.zeros((), x.dtype), padding)


def _advance(state: jax.Array, step: Pair) -> Pair:
    state = step[0] * state + step[1]
    return state, state


def _compose(first: Pair, second: Pair) -> Pair:
    return first[0] * second[0], second[0] * first[1] + second[1]


def _forward(
    decay: jax.Array, drive: jax.Array, reverse: bool, method: str
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    states = linear_recurrence(decay, drive, reverse, method)
    return states, (decay, drive, states)


def _backward(reverse: bool, method: str, saved: tuple[jax.Array, ...], grad: jax.Array) -> Pair:
    """The gradient obeys the same recurrence, run the other way."""
    decay, drive, states = saved
    ahead = -1 if reverse else 1
    total = linear_recurrence(shifted(decay, -ahead), grad, not reverse, method)
    return (total * shifted(states, ahead)).astype(decay.dtype), total.astype(drive.dtype)


linear_recurrence.defvjp(_forward, _backward)
