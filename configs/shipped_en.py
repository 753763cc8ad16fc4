"""The shipped English model. docs/models.md has its data, time and scores.

python train.py --config configs/shipped_en.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config
from rove_jax.datasets.sources import in_data_folder


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "en"
    config.data.corpus = in_data_folder("everyday/en/*", "corpora/en/wikipedia*")
    config.targets.teacher = "sentence-transformers/all-MiniLM-L6-v2"
    config.targets.max_words = 68_000
    config.targets.max_cues = 16_000
    config.targets.sentences = 1_000_000
    config.targets.spelling_words = 3_000_000
    config.train.words = 40_000_000
    return config
