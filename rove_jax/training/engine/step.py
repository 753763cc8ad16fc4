"""The step that descends any loss, and the stage around it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import optax

from rove_jax.config import Config
from rove_jax.forward.operations import Params
from rove_jax.training.engine.dispatch import MakeGroups, Step, Work
from rove_jax.training.engine.loop import Stage

Loss = Callable[[Params, Any, Any, jax.Array], jax.Array]
"""Of the weights that learn, the arrays that do not, a batch and a random key."""


class State(NamedTuple):
    params: Params
    optimizer: optax.OptState


class Descent(NamedTuple):
    loss: Loss
    params: Params
    constants: Any
    learning_rate: float
    paces: Mapping[str, float] = {}  # multiples of the learning rate, by the name of a weight


def learning_rate(step: int, steps: int, peak: float) -> float:
    """A short warm-up, then a straight line to zero."""
    return peak * min((step + 1) / min(100, steps / 10 + 1), 1 - step / steps)


def optimizer(config: Config) -> optax.GradientTransformation:
    """Without the learning rate, which the step takes as a number so that a budget can grow."""
    clip = [optax.clip_by_global_norm(config.train.clip_norm)] if config.train.clip_norm else []
    return optax.chain(*clip, optax.scale_by_adam(b2=0.99))


def make_step(descent: Descent, config: Config) -> Step:
    def update(
        state: State, constants: Any, batch: Any, step: jax.Array, rate: jax.Array
    ) -> tuple[State, jax.Array]:
        key = jax.random.fold_in(jax.random.key(config.seed), step)
        value, grads = jax.value_and_grad(descent.loss)(state.params, constants, batch, key)
        directions, moments = optimizer(config).update(grads, state.optimizer)

        def move(path: jax.tree_util.KeyPath, x: jax.Array, direction: jax.Array) -> jax.Array:
            return x - rate * descent.paces.get(path[0].key, 1.0) * direction

        return State(jax.tree.map_with_path(move, state.params, directions), moments), value

    return update


def descent_stage(
    name: str,
    descent: Descent,
    make_groups: MakeGroups,
    rows: int,
    steps: int,
    words_a_step: int,
    config: Config,
    suits_workers: bool = False,
) -> Stage:
    """`Work` explains `suits_workers`."""
    work = Work(
        step=make_step(descent, config),
        constants=descent.constants,
        rate=lambda step: learning_rate(step, steps, descent.learning_rate),
        rows=rows,
        make_groups=make_groups,
        suits_workers=suits_workers,
    )
    return Stage(
        name=name,
        steps=steps,
        words_a_step=words_a_step,
        initial_state=lambda: State(descent.params, optimizer(config).init(descent.params)),
        work=work,
    )
