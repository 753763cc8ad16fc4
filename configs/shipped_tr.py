"""The shipped Turkish model. docs/models.md has its time and scores.

python scripts/make_teacher.py tr teachers/tr.bin
python train.py --config configs/shipped_tr.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "tr"
    config.targets.teacher = "teachers/tr.bin"
    config.model.n_begin = 5  # The stem comes first, and suffixes follow it.
    config.model.input_width = 192
    config.model.ngram_buckets = 16_384
    config.targets.spelling = 1.1
    config.targets.begin = 1.2
    config.targets.letters = 0.7
    config.targets.end = 0.2
    config.targets.ngrams = 0.8
    config.noise.diacritics = 0.25
    config.train.words = 6_500_000
    return config
