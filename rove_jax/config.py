"""Every setting with its default, and the checked, typed form that the code reads."""

import codecs
import dataclasses
import difflib
import math
import re
import typing
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from rove_jax.errors import RoveError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

Encoder = Literal["bisru", "sru", "lstm", "bilstm", "stacked_bilstm", "cnn", "convlstm", "none"]
Scan = Literal["auto", "sequential", "unrolled", "associative"]


def _within(default: Any, low: float, high: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"range": (low, high)})


@dataclasses.dataclass(frozen=True)
class DataConfig:
    corpus: tuple[str, ...] = ()
    column: str = ""
    encoding: str = "utf-8"


@dataclasses.dataclass(frozen=True)
class ReadingConfig:
    """How words are read through the lexicon. A model saves these, so new defaults spare it."""

    count: int = _within(4, 1, 32)
    probes: int = _within(4, 1, 32)
    frequency_bias: float = _within(0.04, 0, 0.5)
    settled: float = _within(4.0, 0)
    negligible: float = _within(0.02, 0, 0.5)
    half_spelling: float = _within(2e-4, 1e-12)
    full_length: int = _within(20, 1)
    most_of_a_letter: int = _within(4, 1)
    word_ends: int = _within(64, 8)
    distance_cost: float = _within(30.0, 0)
    split_cost: float = _within(3.0, 0)
    unknown_cost: float = _within(4.0, 0)
    letter_cost: float = _within(3.0, 0)
    poor_fit: float = _within(17.0, 0)


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    alphabet_size: int = _within(48, 1, 255)
    n_begin: int = _within(3, 0, 32)
    n_end: int = _within(3, 0, 32)
    ngram_buckets: int = _within(8192, 0)
    ngram_sizes: tuple[int, ...] = _within((2, 3), 2, 8)
    input_width: int = _within(96, 1)
    lexicon: bool = True
    reading: ReadingConfig = ReadingConfig()
    spelling: float = _within(0.4, 0)
    unplaced: float = _within(0.9, 0)
    numbers: float = _within(1.7, 0)
    letters: float = _within(0.22, 0)
    word_layers: tuple[int, ...] = _within((), 1)
    word_path: bool = True
    encoder: Encoder = "bisru"
    encoder_layers: int = _within(1, 1)
    encoder_width: int = _within(32, 1)
    chooser_width: int = _within(32, 2)
    dim: int = _within(256, 2)
    dropout: float = _within(0.0, 0, 0.9)
    scan: Scan = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


RUN_TIME = ("scan", "precision")
"""The fields of `ModelConfig` that say how to compute, which a saved model leaves open."""


@dataclasses.dataclass(frozen=True)
class TargetsConfig:
    teacher: str = ""
    word_list: bool = True
    as_written: bool = False
    max_words: int = _within(80_000, 2)
    max_rows: int = _within(80_000, 2)
    max_cues: int = _within(12_000, 3)
    min_count: int = _within(3, 1)
    sentences: int = _within(400_000, 1)
    rarity: float = _within(1e-3, 1e-9)
    whitening: float = _within(0.0, 0, 0.5)
    spelling_words: int = _within(1_000_000, 0)
    meaning_passes: float = _within(2.0, 0)
    usual_letters: float = _within(0.3, 0, 1)
    trust: float = _within(0.0, 0)


@dataclasses.dataclass(frozen=True)
class SkipGramConfig:
    epochs: float = _within(4.0, 0.01)
    dim: int = _within(128, 2)
    window: int = _within(10, 1, 64)
    subsample: float = _within(2e-5, 1e-9)
    learning_rate: float = _within(0.25, 0)


@dataclasses.dataclass(frozen=True)
class NoiseConfig:
    typing: float = _within(0.5, 0, 1)
    typing_level: float = _within(0.4, 0, 1)
    spelling: float = _within(0.3, 0, 1)
    character: float = _within(0.15, 0, 1)
    character_level: float = _within(0.2, 0, 1)
    diacritics: float = _within(0.1, 0, 1)


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    objective: Literal["targets", "window"] = "targets"
    words: int = _within(0, 0)
    batch_rows: int = _within(0, 0)
    early_rows: int = _within(0, 0)
    steps_a_dispatch: int = _within(0, 0, 64)
    workers: int = _within(0, 0, 256)
    window: int = _within(8, 1)
    negatives: int = _within(256, 1)
    learning_rate: float = _within(0.005, 0)
    clip_norm: float = _within(5.0, 0)
    checkpoint_seconds: float = _within(60.0, 0)
    score_every: int = _within(1000, 1)


@dataclasses.dataclass(frozen=True)
class Config:
    """One training run. docs/configuration.md explains each field."""

    language: str = "en"
    seed: int = _within(0, 0, 2**31 - 1)
    workdir: str = ""
    init_from: str = ""
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    targets: TargetsConfig = TargetsConfig()
    skipgram: SkipGramConfig = SkipGramConfig()
    noise: NoiseConfig = NoiseConfig()
    train: TrainConfig = TrainConfig()

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z]{2,3}", self.language):
            raise RoveError(f"language is a code such as en, ru or tr, but got {self.language!r}.")
        check_encoding(self.data.encoding)
        if self.noise.typing + self.noise.character > 1:
            raise RoveError("noise.typing and noise.character are shares that add up to at most 1.")
        if self.model.lexicon != (self.train.objective == "targets"):
            raise RoveError(
                "train.objective=targets goes with model.lexicon=true, and window with false."
            )
        if self.model.lexicon and (self.model.word_layers or not self.model.word_path):
            raise RoveError(
                "model.word_layers and model.word_path are for a network with model.lexicon=false."
            )
        if self.train.objective == "window" and self.targets.teacher:
            raise RoveError("targets.teacher needs train.objective=targets.")


PAPER_RECIPE = {
    "model.ngram_buckets": 0,
    "model.input_width": 256,
    "model.lexicon": False,
    "model.word_path": False,
    "model.encoder_layers": 2,
    "model.encoder_width": 256,
    "model.dim": 300,
    "model.dropout": 0.2,
    "noise.typing": 0.0,
    "noise.character": 0.0,
    "noise.diacritics": 0.0,
    "train.objective": "window",
    "train.batch_rows": 32,
    "train.learning_rate": 0.002,
}
"""What the papers' network and training change: plain layers, clean text and the window loss."""


BY_LANGUAGE = (
    "model.alphabet_size",
    "model.n_begin",
    "model.reading.distance_cost",
    "model.spelling",
    "model.unplaced",
    "model.numbers",
    "model.letters",
    "targets.as_written",
    "targets.max_words",
    "targets.max_rows",
    "targets.max_cues",
    "targets.whitening",
    "targets.spelling_words",
    "targets.meaning_passes",
    "targets.usual_letters",
    "targets.trust",
    "noise.diacritics",
)
"""The settings whose default a language's file may change."""


def check_encoding(name: str) -> None:
    try:
        codecs.lookup(name)
    except LookupError:
        raise RoveError(
            f"Unknown encoding {name!r}; try utf-8, cp1251, cp1254 or utf-16."
        ) from None


def default_config() -> "ConfigDict":
    """The defaults, for a config file to change. Those that follow the language are None."""
    from ml_collections import ConfigDict

    config = ConfigDict(dataclasses.asdict(Config()))
    config.update_from_flattened_dict(dict.fromkeys(BY_LANGUAGE))
    return config.lock()


def configure(*layers: Mapping[str, Any]) -> Config:
    """The defaults for the language, changed by each layer of nested or dotted settings in turn."""
    from rove_jax.text.languages import language

    settings = {name: x for layer in layers for name, x in flatten(layer) if x is not None}
    code = override(Config(), {"language": settings.get("language", Config.language)}).language
    return override(Config(), {**language(code).recipe, **settings})


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}} gives ("a.b", 1)."""
    for name, value in settings.items():
        if hasattr(value, "items"):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def override(config: Config, settings: Mapping[str, Any]) -> Config:
    """`config` with nested or dotted settings applied, each checked. Values may be strings."""
    changes = dict(flatten(settings))
    known = dict(flatten(dataclasses.asdict(config)))
    for name in changes.keys() - known.keys():
        close = [key for key in known if key.endswith(f".{name}")]
        close = close or difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise RoveError(f"There is no setting {name}. {hint}See docs/configuration.md.")
    return _replace(config, changes, "")


def model_config(settings: Mapping[str, Any]) -> ModelConfig:
    """The checked form of a saved model's settings."""
    return _replace(ModelConfig(), dict(flatten(settings)), "")


def _replace(section: Any, changes: Mapping[str, Any], prefix: str) -> Any:
    values = {}
    for field in dataclasses.fields(section):
        name, current = prefix + field.name, getattr(section, field.name)
        if dataclasses.is_dataclass(current):
            values[field.name] = _replace(current, changes, f"{name}.")
        elif name in changes:
            values[field.name] = _checked(name, changes[name], field.type, field.metadata)
    return dataclasses.replace(section, **values)


def _checked(name: str, value: Any, kind: Any, limits: Mapping[str, Any]) -> Any:
    options = typing.get_args(kind)
    if typing.get_origin(kind) is tuple:
        if not isinstance(value, list | tuple):
            value = re.findall(r"[^\s,()\[\]]+", str(value)) if options[0] is int else [value]
        return tuple(_checked(name, item, options[0], limits) for item in value)
    if options:
        if value not in options:
            raise RoveError(f"{name} is one of {', '.join(options)}, but got {value!r}.")
        return value
    if kind is bool:
        if str(value).lower() not in ("true", "false"):
            raise RoveError(f"{name} is true or false, but got {value!r}.")
        return str(value).lower() == "true"
    return str(value) if kind is str else _number(name, value, kind, *limits["range"])


def _number(name: str, value: Any, kind: type, low: float, high: float) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (low <= number <= high and math.isfinite(number) and kind(number) == number):
        what = "a whole number" if kind is int else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise RoveError(f"{name} is {what} {span}, but got {value!r}.")
    return kind(number)
