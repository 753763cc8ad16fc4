"""The shipped Russian model. docs/models.md has its time and scores.

python scripts/make_teacher.py ru teachers/ru.bin
python train.py --config configs/shipped_ru.py
"""

from ml_collections import ConfigDict

from rove_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.language = "ru"
    config.targets.teacher = "teachers/ru.bin"
    config.model.alphabet_size = 80  # Cyrillic, and the Latin of brand names.
    config.model.input_width = 192
    config.model.ngram_buckets = 16_384
    config.targets.spelling = 0.8
    config.targets.ngrams = 0.55
    config.noise.diacritics = 0.0
    config.train.words = 6_500_000
    return config
