"""The Simple Recurrent Unit (Lei and Zhang, 2017), whose recurrence is linear."""

from collections.abc import Mapping

import numpy as np

from rove_jax.forward.operations import Array, Operations, Params


def joined(ops: Operations, passage: Array, by: int) -> Array:
    """(steps, rows, 1): 1 where position t - by is in the same passage as t, otherwise 0."""
    return (ops.shifted(passage, by) == passage)[..., None].astype(np.float32)


def sru(
    ops: Operations, gates: Mapping[str, Array], x: Array, passage: Array, width: int, reverse: bool
) -> Array:
    """One direction: (steps, rows, width) from (steps, rows, inputs).

    c[t] = f * c[t - 1] + (1 - f) * Wx, and h = r * tanh(c) + (1 - r) * x. In a bidirectional layer
    each direction passes on its own half of x; other widths have a fourth gate, a projection.
    """
    wx, f, r, *projected = ops.gates(gates, x, width)
    f, r = ops.sigmoid(f), ops.sigmoid(r)
    wx *= 1 - f
    f *= joined(ops, passage, -1 if reverse else 1)
    h = ops.xp.tanh(ops.recurrence(f, wx, reverse))
    highway = projected[0] if projected else x[..., -width:] if reverse else x[..., :width]
    h -= highway
    h *= r
    h += highway
    return h


def sru_stack(ops: Operations, encoder: Params, x: Array, passage: Array, width: int) -> Array:
    """The encoders `sru`, `bisru` and `none`, from their weights."""
    layers = encoder.get("layers", {})
    for number in range(len(layers)):
        layer = layers[str(number)]
        if "gates" in layer:
            x = sru(ops, layer["gates"], x, passage, width, reverse=False)
        else:
            forward = sru(ops, layer["forward"]["gates"], x, passage, width, reverse=False)
            backward = sru(ops, layer["backward"]["gates"], x, passage, width, reverse=True)
            x = ops.xp.concatenate([forward, backward], axis=-1)
    return x
