"""The papers' context encoders.

Each maps (steps, rows, inputs) to (steps, rows, outputs), given (steps, rows) passage numbers.
Nothing crosses from one number to another, so passages and padding can share a row.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from flax import nnx

from rove_jax.config import ModelConfig
from rove_jax.model.layers import Dense
from rove_jax.model.lstm import lstm_recurrence
from rove_jax.model.scan import linear_recurrence, shifted

CNN_KERNELS = (3, 5, 3)


class Encoder(nnx.Module):
    outputs: int

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        raise NotImplementedError


Layer = Callable[[int], Encoder]
"""Makes an encoder for a given input width."""


def _joined(passage: jax.Array, by: int) -> jax.Array:
    """(steps, rows, 1): 1 where position t - by is in the same passage as t, otherwise 0."""
    return (shifted(passage, by) == passage)[..., None].astype(jnp.float32)


class Sru(Encoder):
    """One direction of the Simple Recurrent Unit (Lei and Zhang, 2017).

    Its gates read the input alone, so the recurrence is linear. In a bidirectional layer each
    direction passes on its own half of the input; other widths need a projection.
    """

    def __init__(
        self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, reverse: bool = False
    ) -> None:
        self.outputs, self.reverse, self.scan = config.encoder_width, reverse, config.scan
        self.projects = inputs != encoder_outputs(config)
        self.gates = Dense(inputs, (3 + self.projects) * self.outputs, config.precision, rngs)

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        wx, f, r, *projected = jnp.split(self.gates(x), 3 + self.projects, axis=-1)
        f, r = jax.nn.sigmoid(f), jax.nn.sigmoid(r)
        keep = _joined(passage, -1 if self.reverse else 1)
        c = linear_recurrence(f * keep, (1 - f) * wx, self.reverse, self.scan)
        x = (
            projected[0]
            if projected
            else jnp.split(x, x.shape[-1] // self.outputs, -1)[self.reverse]
        )
        return r * jnp.tanh(c) + (1 - r) * x


class Lstm(Encoder):
    def __init__(
        self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, reverse: bool = False
    ) -> None:
        self.outputs, self.reverse = config.encoder_width, reverse
        self.gates = Dense(inputs, 4 * self.outputs, config.precision, rngs)
        shape = (self.outputs, 4 * self.outputs)
        self.recurrent = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), shape))

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        keep = _joined(passage, -1 if self.reverse else 1)
        kernel = self.recurrent[...]
        return lstm_recurrence(self.gates(x), kernel, keep, self.reverse, self.gates.precision)


class Convolution(Encoder):
    def __init__(self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, size: int) -> None:
        self.outputs, self.reach = config.encoder_width, size // 2
        self.taps = Dense(size * inputs, self.outputs, config.precision, rngs, gain=2)

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        offsets = range(self.reach, -self.reach - 1, -1)
        window = jnp.concatenate([shifted(x, by) * _joined(passage, by) for by in offsets], axis=-1)
        return jax.nn.relu(self.taps(window))


class Stack(Encoder):
    def __init__(self, inputs: int, layers: Sequence[Layer]) -> None:
        self.layers = nnx.List[Encoder]()
        for layer in layers:
            self.layers.append(layer(inputs))
            inputs = self.layers[-1].outputs
        self.outputs = inputs

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        for layer in self.layers:
            x = layer(x, passage)
        return x


class Bidirectional(Encoder):
    def __init__(self, inputs: int, forward: Layer, backward: Layer) -> None:
        self.forward, self.backward = forward(inputs), backward(inputs)
        self.outputs = self.forward.outputs + self.backward.outputs

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        return jnp.concatenate([self.forward(x, passage), self.backward(x, passage)], axis=-1)


def encoder_outputs(config: ModelConfig) -> int:
    """`encoder_width` is the width of one direction."""
    return config.encoder_width * (1 if config.encoder in ("sru", "lstm", "cnn", "none") else 2)


def build_encoder(inputs: int, config: ModelConfig, rngs: nnx.Rngs) -> Encoder:
    def layer(kind: Callable[..., Encoder], **options: int) -> Layer:
        return functools.partial(kind, config=config, rngs=rngs, **options)

    def both_ways(forward: Layer, backward: Layer) -> Layer:
        return functools.partial(Bidirectional, forward=forward, backward=backward)

    def deep(one: Layer) -> Layer:
        return functools.partial(Stack, layers=[one] * config.encoder_layers)

    sru = layer(Sru), layer(Sru, reverse=True)
    lstm = layer(Lstm), layer(Lstm, reverse=True)
    cnn = [layer(Convolution, size=size) for size in CNN_KERNELS]
    layers = {
        "sru": [sru[0]] * config.encoder_layers,
        "bisru": [both_ways(*sru)] * config.encoder_layers,
        "lstm": [lstm[0]] * config.encoder_layers,
        "bilstm": [both_ways(*map(deep, lstm))],
        "stacked_bilstm": [both_ways(*lstm)] * config.encoder_layers,
        "cnn": cnn,
        "convlstm": [*cnn, both_ways(*lstm)],
        "none": [],
    }
    return Stack(inputs, layers[config.encoder])
