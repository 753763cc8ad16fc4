"""The 2016 paper's model: three LSTM layers on Russian.

    python train.py --config configs/paper_2016.py

It is here for comparison: docs/papers.md shows what it learns.
"""

from ml_collections import ConfigDict

from rove_jax.config import PAPER_RECIPE, default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.update_from_flattened_dict(PAPER_RECIPE)
    config.language = "ru"
    config.model.encoder = "lstm"
    config.model.encoder_layers = 3
    return config
