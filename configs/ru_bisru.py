"""The default recipe on Russian, from the corpus alone.

python train.py --config configs/ru_bisru.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "ru"
    config.model.alphabet_size = 80  # Cyrillic, and the Latin of brand names.
    config.targets.spelling = 0.8  # A word has too many forms to learn each one.
    return config
