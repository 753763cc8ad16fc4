"""The shipped English model. docs/models.md has its time and scores.

python scripts/make_teacher.py en teachers/en.bin
python train.py --config configs/shipped_en.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "en"
    config.model.n_begin = config.model.n_end = 4
    config.model.input_width = 192
    config.model.ngram_buckets = 18_432
    config.targets.max_words = 70_000
    config.targets.teacher = "teachers/en.bin"
    config.targets.spelling = 0.53
    config.targets.letters = 0.9
    config.targets.end = 0.7
    config.targets.ngrams = 0.3
    config.targets.length = 0.27
    config.noise.character = 0.25
    config.train.lone_power = 0.65
    config.train.contrast = 0.2
    config.train.batch_rows = 96
    config.train.words = 17_000_000
    return config
