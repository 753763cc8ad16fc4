"""Making room in a trained model for new letters, without changing any vector."""

import dataclasses

import numpy as np

from rove_jax.model.bme import SPARE_COLUMNS, spare_columns
from rove_jax.serving.saved import SavedModel
from rove_jax.text.codes import to_codes


def with_alphabet(model: SavedModel, alphabet: str) -> SavedModel:
    """`alphabet` extends the model's. Each new letter starts as the spare column that it used."""
    config, old = model.config, len(model.alphabet)
    block = old + SPARE_COLUMNS
    begin, middle, end = spare_columns(to_codes(alphabet[old:]))
    spares = [begin] * config.n_begin + [middle] + [end] * config.n_end
    rows = [
        number * block + np.concatenate([np.arange(old), old + spare, np.arange(old, block)])
        for number, spare in enumerate(spares)
    ]
    layer = model.params["input"]
    params = {**model.params, "input": {**layer, "kernel": layer["kernel"][np.concatenate(rows)]}}
    return dataclasses.replace(model, alphabet=alphabet, params=params)
