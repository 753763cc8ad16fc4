"""A first model from the English in Python's own docstrings, with no download.

python train.py --config configs/quickstart.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.workdir = "runs/demo/quickstart"
    config.data.corpus = ("python_docs",)
    config.model.dim = 128
    config.train.words = 600_000
    return config
