"""The systems that RoVe is compared with, and how `--baselines` names them."""

import dataclasses
import functools
import importlib
import runpy
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rove_jax.config import Config, DataConfig, override
from rove_jax.errors import RoveError
from rove_jax.evaluation.tasks import Encoder
from rove_jax.model.bme import bme
from rove_jax.model.network import initial_params
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.inference import map_words, sum_runs
from rove_jax.text.codes import bounds_of
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import number_words, tokenize

WordVectors = Callable[[list[str]], np.ndarray]


@dataclasses.dataclass(frozen=True)
class MeanOfWords:
    """The mean of a text's word vectors, split into words by RoVe's own tokeniser."""

    word_vectors: WordVectors
    language: str

    def encode(self, texts: list[str]) -> np.ndarray:
        words, counts = tokenize(texts, text_rules(self.language))
        distinct, index = number_words(words)
        totals = sum_runs(self.word_vectors(distinct or ["-"]), index, bounds_of(counts))
        return totals / np.maximum(counts, 1)[:, None]


class RandomVectors:
    def encode(self, texts: list[str]) -> np.ndarray:
        seed = zlib.crc32("".join(texts).encode(errors="replace"))
        return np.random.default_rng(seed).standard_normal((len(texts), 256), np.float32)


def raw_bme(model: Embedder) -> Encoder:
    """The papers' input with no network: three letters at each end and the bag of letters."""
    alphabet = model.saved.alphabet
    counts = jax.jit(functools.partial(bme, letters=len(alphabet), n_begin=3, n_end=3))
    return MeanOfWords(lambda words: map_words(counts, words, alphabet), model.language)


def untrained(model: Embedder) -> Embedder:
    """The same network with the random weights that its training started from."""
    seed = model.saved.training.get("config", {}).get("seed", 0)
    params = initial_params(model.saved.config, len(model.saved.alphabet), seed)
    return Embedder(dataclasses.replace(model.saved, params=jax.tree.map(np.asarray, params)))


def character_ngrams(language: str) -> Encoder:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), n_features=2048, dtype=np.float32
    )
    return MeanOfWords(lambda words: hasher.transform(words).toarray(), language)


def _users_encoder(argument: str) -> Encoder:
    path, _, name = argument.rpartition(":")
    made = runpy.run_path(path).get(name) if Path(path).is_file() else None
    if made is None:
        raise RoveError(f"python:FILE:NAME needs a file that defines NAME, but got {argument!r}.")
    return made() if isinstance(made, type) or not hasattr(made, "encode") else made


def _training_data(model: Embedder, corpus: Sequence[str]) -> DataConfig:
    if not corpus and not model.saved.training.get("files"):
        raise RoveError(
            "This model was trained from Python. Name the baselines' text with --corpus."
        )
    data = {"corpus": corpus} if corpus else model.saved.training["config"]["data"]
    return override(Config(), {"data": data}).data


def build_baseline(spec: str, model: Embedder, corpus: Sequence[str] = ()) -> Encoder:
    """A baseline from NAME or NAME:ARGUMENT. Trained ones read `corpus`, or the model's own."""
    name, _, argument = spec.partition(":")

    def peer(function: str, needs_corpus: bool) -> Any:
        peers = importlib.import_module("rove_jax.evaluation.peers")
        data = _training_data(model, corpus) if needs_corpus else None
        return getattr(peers, function)(argument, model.language, data)

    builders: dict[str, Callable[[], Encoder]] = {
        "random": RandomVectors,
        "ngrams": lambda: character_ngrams(model.language),
        "word2vec": lambda: peer("word2vec", not argument),
        "fasttext": lambda: peer("fasttext", not argument),
        "symspell": lambda: peer("symspell", True),
        "model2vec": lambda: peer("model2vec", False),
        "st": lambda: peer("sentence_transformer", False),
        "python": lambda: _users_encoder(argument),
    }
    if name not in builders:
        raise RoveError(f"Unknown baseline {name!r}; choose from {', '.join(builders)}.")
    try:
        return builders[name]()
    except ModuleNotFoundError as error:
        raise RoveError(
            f'The baseline {name} needs {error.name}: pip install ".[baselines]"'
        ) from error


def standard_systems(model: Embedder, name: str = "RoVe") -> dict[str, Encoder]:
    """The model, and the two baselines that show how much of its score is learning."""
    return {name: model, "untrained": untrained(model), "raw BME": raw_bme(model)}
