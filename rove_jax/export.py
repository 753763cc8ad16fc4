"""The network as a JAX program that runs without this package."""

import dataclasses
from pathlib import Path

import jax
import numpy as np

from rove_jax.forward.network import Batch
from rove_jax.forward.spelling import Spellings
from rove_jax.io.atomic import replacing
from rove_jax.model.network import assemble
from rove_jax.serving.saved import SavedModel


def write_stablehlo(path: str | Path, model: SavedModel) -> None:
    """Writes the network with its weights, for `jax.export.deserialize`.

    The program maps the three arrays of `Embedder.prepare`, of any size, to (rows, dim) vectors.
    It multiplies in float32, which every back end has.
    """
    config = dataclasses.replace(model.config, precision="float32", scan="sequential")

    weights = model.params, model.lexicon

    def encode(characters: jax.Array, lengths: jax.Array, passage: jax.Array) -> jax.Array:
        network = assemble(config, len(model.alphabet), *weights)
        return network.encode(Batch(Spellings(characters, lengths), passage))

    rows, characters, steps = jax.export.symbolic_shape(
        "rows, characters, steps", constraints=["steps >= 4"]
    )
    shapes = [jax.ShapeDtypeStruct((rows, width), np.int32) for width in (characters, steps, steps)]
    exported = jax.export.export(jax.jit(encode), platforms=("cpu", "cuda", "tpu"))(*shapes)
    with replacing(path) as file:
        file.write(exported.serialize())
