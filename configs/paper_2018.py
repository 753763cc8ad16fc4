"""The 2018 paper's plain 2 x 256 biSRU, on clean text with the 2016 loss and a window of 8.

    python train.py --config configs/paper_2018.py

It is here for comparison: docs/papers.md shows what it learns.
"""

from ml_collections import ConfigDict

from rove_jax.config import PAPER_RECIPE, default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.update_from_flattened_dict(PAPER_RECIPE)
    return config
