"""The default recipe on English, from the corpus alone.

python train.py --config configs/en_bisru.py

docs/training.md has its time and scores.
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "en"
    return config
