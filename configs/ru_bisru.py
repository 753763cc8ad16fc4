"""The default recipe on Russian, from the corpus alone.

python train.py --config configs/ru_bisru.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "ru"
    return config
