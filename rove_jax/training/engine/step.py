"""The network's jitted, data-parallel training step."""

from typing import Any, NamedTuple

import jax
import optax

from rove_jax.config import Config
from rove_jax.model.network import Params, assemble
from rove_jax.training.data.batches import Examples
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.optimizers import optimizer
from rove_jax.training.objectives import OBJECTIVES


class State(NamedTuple):
    params: Params
    optimizer: optax.OptState


def make_step(config: Config, letters: int, devices: Devices) -> Any:
    """A function of (state, examples, target table, step, learning rate) to (state, loss)."""

    def update(
        state: State, examples: Examples, table: jax.Array, step: jax.Array, rate: jax.Array
    ) -> tuple[State, jax.Array]:
        def loss(params: Params) -> jax.Array:
            key = jax.random.fold_in(jax.random.key(config.seed), step)
            vectors = assemble(config.model, letters, params)(examples.inputs, key)
            return OBJECTIVES[config.train.objective](vectors, examples, table, config)

        value, grads = jax.value_and_grad(loss)(state.params)
        directions, moments = optimizer(config).update(grads, state.optimizer)
        params = jax.tree.map(lambda x, direction: x - rate * direction, state.params, directions)
        return State(params, moments), value

    return jax.jit(update, donate_argnums=0, out_shardings=devices.everywhere)
