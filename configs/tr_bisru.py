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
    # The stem comes first and carries the meaning; a word has too many forms to learn each one.
    config.targets.spelling = 1.6
    config.targets.letters = 0.5
    config.targets.ngrams = 0.8
    config.targets.begin = 1.5
    config.targets.end = 0.2
    config.noise.diacritics = 0.25
    return config
