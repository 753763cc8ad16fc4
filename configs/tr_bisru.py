"""The default recipe on 42 bin haber, the paper's Turkish corpus.

python train.py --config configs/tr_bisru.py

docs/training.md has its time and scores.
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "tr"
    config.data.corpus = ("42bin_haber",)
    return config
