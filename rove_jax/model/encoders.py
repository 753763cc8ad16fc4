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
from rove_jax.forward.sru import joined, sru
from rove_jax.model.layers import Dense
from rove_jax.model.lstm import lstm_recurrence
from rove_jax.model.operations import JaxOperations
from rove_jax.model.scan import shifted

CNN_KERNELS = (3, 5, 3)


class Encoder(nnx.Module):
    outputs: int

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        raise NotImplementedError


Layer = Callable[[int], Encoder]
"""Makes an encoder for a given input width."""


class Sru(Encoder):
    """One direction of `forward.sru`."""

    def __init__(
        self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, reverse: bool = False
    ) -> None:
        self.config, self.outputs, self.reverse = config, config.encoder_width, reverse
        gates = 3 if inputs == encoder_outputs(config) else 4
        self.gates = Dense(inputs, gates * self.outputs, rngs)

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        ops = JaxOperations(self.config)
        return sru(ops, self.gates.weights(), x, passage, self.outputs, self.reverse)


class Lstm(Encoder):
    def __init__(
        self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, reverse: bool = False
    ) -> None:
        self.config, self.outputs, self.reverse = config, config.encoder_width, reverse
        self.gates = Dense(inputs, 4 * self.outputs, rngs)
        shape = (self.outputs, 4 * self.outputs)
        self.recurrent = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), shape))

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        ops = JaxOperations(self.config)
        keep = joined(ops, passage, -1 if self.reverse else 1)
        drive, kernel = ops.dense(self.gates.weights(), x), self.recurrent[...]
        return lstm_recurrence(drive, kernel, keep, self.reverse, self.config.precision)


class Convolution(Encoder):
    def __init__(self, inputs: int, config: ModelConfig, rngs: nnx.Rngs, size: int) -> None:
        self.config, self.outputs, self.reach = config, config.encoder_width, size // 2
        self.taps = Dense(size * inputs, self.outputs, rngs, gain=2)

    def __call__(self, x: jax.Array, passage: jax.Array) -> jax.Array:
        ops, offsets = JaxOperations(self.config), range(self.reach, -self.reach - 1, -1)
        window = [shifted(x, by) * joined(ops, passage, by) for by in offsets]
        return jax.nn.relu(ops.dense(self.taps.weights(), jnp.concatenate(window, axis=-1)))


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

    srus = layer(Sru), layer(Sru, reverse=True)
    lstms = layer(Lstm), layer(Lstm, reverse=True)
    cnn = [layer(Convolution, size=size) for size in CNN_KERNELS]
    layers = {
        "sru": [srus[0]] * config.encoder_layers,
        "bisru": [both_ways(*srus)] * config.encoder_layers,
        "lstm": [lstms[0]] * config.encoder_layers,
        "bilstm": [both_ways(*map(deep, lstms))],
        "stacked_bilstm": [both_ways(*lstms)] * config.encoder_layers,
        "cnn": cnn,
        "convlstm": [*cnn, both_ways(*lstms)],
        "none": [],
    }
    return Stack(inputs, layers[config.encoder])
