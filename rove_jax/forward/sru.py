"""The Simple Recurrent Unit (Lei and Zhang, 2017), whose recurrence is linear."""

from collections.abc import Mapping

from rove_jax.forward.operations import Array, Operations, Params, Repeats


def is_cut(ops: Operations, passage: Array, by: int) -> Array:
    """bool (steps, rows): whether position t - by is outside the passage that t is in."""
    return ops.shifted(passage, by) != passage


def joined(ops: Operations, passage: Array, by: int) -> Array:
    """(steps, rows, 1): 0 where `is_cut`, otherwise 1."""
    return (~is_cut(ops, passage, by))[..., None].astype("float32")


def sru(
    ops: Operations, gates: Mapping[str, Array], x: Array, passage: Array, width: int, reverse: bool
) -> Array:
    """One direction: (steps, rows, width) from (steps, rows, inputs).

    c[t] = f * c[t - 1] + (1 - f) * Wx, and h = r * tanh(c) + (1 - r) * x. In a bidirectional layer
    each direction passes on its own half of x; other widths have a fourth gate, a projection.
    """
    x, kinds = x if isinstance(x, Repeats) else (x, None)
    wx, f, r, *projected = ops.gates(gates, x, width)
    f, r = ops.sigmoid(f), ops.sigmoid(r)
    wx *= 1 - f
    highway = projected[0] if projected else x[..., -width:] if reverse else x[..., :width]
    if kinds is not None:  # So far nothing depends on a word's neighbours.
        wx, f, r, highway = (part.take(kinds, axis=0) for part in (wx, f, r, highway))
    f = ops.cleared(f, is_cut(ops, passage, -1 if reverse else 1))
    h = ops.xp.tanh(ops.recurrence(f, wx, reverse))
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
