"""The optimisers and the learning-rate schedule."""

import jax
import jax.numpy as jnp
import optax

from rove_jax.config import Config
from rove_jax.model.products import product, transposed

# A step touches each n-gram's row only now and then, so those rows take longer strides.
_TABLE_PACE = 2.0


def optimizer(config: Config) -> optax.GradientTransformation:
    """Without the learning rate, which the step takes as a number so that a budget can grow."""
    clip = [optax.clip_by_global_norm(config.train.clip_norm)] if config.train.clip_norm else []
    adam = optax.scale_by_adam(b2=0.99)
    muon = optax.chain(
        optax.trace(0.9, nesterov=True),
        optax.stateless_with_tree_map(lambda x, _: orthogonalized(x, config.model.precision)),
    )
    rules = {"adam": adam, "muon": muon, "table": optax.chain(adam, optax.scale(_TABLE_PACE))}

    def rule(path: jax.tree_util.KeyPath, x: jax.Array) -> str:
        if path[0].key == "ngrams":
            return "table"
        return config.train.optimizer if x.ndim == 2 else "adam"

    return optax.chain(*clip, optax.partition(rules, lambda p: jax.tree.map_with_path(rule, p)))


def orthogonalized(x: jax.Array, precision: str) -> jax.Array:
    """A matrix with its singular values made about equal, at the size of an Adam step.

    This is Muon's Newton-Schulz iteration (Jordan et al., 2024). optax has it too, but not on the
    bfloat16 path, which is twice as fast on a CPU.
    """
    if len(x) > x.shape[1]:
        return orthogonalized(transposed(x), precision).T
    x = x / (jnp.linalg.norm(x) + 1e-12)
    for _ in range(4):
        gram = product(x, transposed(x), precision)
        factor = 3.4445 * jnp.eye(len(x)) - 4.775 * gram + 2.0315 * product(gram, gram, precision)
        x = product(factor, x, precision)
    return x * (0.2 * x.shape[1] ** 0.5)


def learning_rate(step: int, steps: int, peak: float) -> float:
    """A short warm-up, then a straight line to zero."""
    return peak * min((step + 1) / min(100, steps / 10 + 1), 1 - step / steps)
