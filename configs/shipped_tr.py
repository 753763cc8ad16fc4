"""The shipped Turkish model. docs/models.md has its data, time and scores.

python train.py --config configs/shipped_tr.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config
from rove_jax.datasets.sources import in_data_folder


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "tr"
    config.data.corpus = in_data_folder("everyday/tr/*", "corpora/tr/*")
    config.targets.teacher = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    config.targets.max_words = 90_000
    config.targets.max_rows = 30_000
    config.targets.max_cues = 8000
    config.targets.sentences = 600_000
    config.targets.whitening = 0.1
    config.targets.spelling_words = 3_000_000
    config.targets.meaning_passes = 3
    config.train.words = 25_000_000
    return config
