"""The systems that RoVe is compared with, and how `--baselines` names them."""

import contextlib
import functools
import runpy
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from rove_jax.config import Config, DataConfig, override
from rove_jax.datasets.corpora import NAMES
from rove_jax.errors import RoveError
from rove_jax.evaluation import peers
from rove_jax.evaluation.spell_checker import Corrected, spell_checker
from rove_jax.evaluation.tfidf import tfidf
from rove_jax.evaluation.vectors import Encoder
from rove_jax.evaluation.word_means import MeanOfWords
from rove_jax.io.lines import find_files
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.model_folder import absolute
from rove_jax.training.data.inputs import find_sources
from rove_jax.training.engine.run_folder import read_record

_CORRECTED = "symspell+"
_TITLES = {
    "random": "random vectors",
    "ngrams": "hashed n-grams",
    "tfidf": "TF-IDF",
    "word2vec": "word2vec",
    "fasttext": "fastText",
    "symspell": f"{peers.CORPUS_CHECKER}, then fastText",
    "rapidfuzz": "rapidfuzz",
    "wordllama": "WordLlama",
    "model2vec": "model2vec",
    "st": "MiniLM",
}
_REMEMBERED_TEXTS = 100_000


class RandomVectors:
    def encode(self, texts: list[str]) -> np.ndarray:
        seed = zlib.crc32("".join(texts).encode(errors="replace"))
        return np.random.default_rng(seed).standard_normal((len(texts), 256), np.float32)


class Remembering:
    """Spares a slow encoder the many texts that noise misses or a spell-checker restores."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._vectors: dict[str, np.ndarray] = {}

    def encode(self, texts: list[str]) -> np.ndarray:
        if len(self._vectors) > _REMEMBERED_TEXTS:
            self._vectors.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._encoder.encode(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])


def character_ngrams(language: str) -> Encoder:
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


def _recorded_data(model: Embedder, run: str) -> DataConfig:
    """What a run folder says that it read, or else what the model says, if that may be at hand."""
    record = read_record(absolute(run)) if run else None
    settings = (record or model.saved.training).get("config", {}).get("data", {})
    data = override(Config(), {"data": settings}).data
    # A model keeps only the last part of a path, which must not be taken for a TFDS download.
    is_usable = record or all(name in NAMES or find_files(name) for name in data.corpus)
    return data if is_usable else DataConfig()


def _training_data(model: Embedder, corpus: Sequence[str], run: str) -> DataConfig:
    """`corpus`; or the model's own, known by its checksums; or else its language's."""
    if corpus:
        return DataConfig(tuple(corpus))
    own = {file["sha256"] for file in model.saved.training.get("files", [])}

    def is_own(data: DataConfig) -> bool:
        sources = find_sources(data, model.language)
        return own == {file["sha256"] for source in sources for file in source.files}

    recorded = _recorded_data(model, run)
    with contextlib.suppress(RoveError):
        if recorded.corpus and is_own(recorded):
            return recorded
    if not is_own(DataConfig()):
        print(
            "The model's own training text is not at hand, so the baselines learn from the named "
            f"corpus for {model.language!r}. Name other text with --corpus.",
            file=sys.stderr,
        )
    return DataConfig()


def build_baselines(
    specs: Sequence[str],
    model: Embedder,
    corpus: Sequence[str] = (),
    run: str = "",
    epochs: int = peers.EPOCHS,
) -> dict[str, Encoder]:
    """Baselines from NAME, NAME:ARGUMENT or symspell+ before either, sharing what they can.

    `run` is where the model was loaded from. If that is a run folder, it leads to the corpus.
    Those that learn from the corpus pass over it `epochs` times.
    """
    language = model.language
    data = functools.cache(lambda: _training_data(model, corpus, run))
    builders: dict[str, Callable[[str], Any]] = {
        "random": lambda _: RandomVectors(),
        "ngrams": lambda _: character_ngrams(language),
        "tfidf": tfidf,
        "word2vec": lambda path: peers.word2vec(path or data(), language, epochs),
        "fasttext": lambda path: peers.fasttext(path or data(), language, epochs),
        "symspell": lambda path: Corrected(
            peers.corpus_checker(data(), language), build(f"fasttext:{path}".removesuffix(":"))
        ),
        "rapidfuzz": lambda _: peers.Rapidfuzz(),
        "wordllama": lambda _: peers.WordLlama(),
        "model2vec": lambda name: peers.model2vec(name, language),
        "st": lambda name: Remembering(peers.sentence_transformer(name, language)),
        "python": _users_encoder,
    }

    @functools.cache
    def build(spec: str) -> Encoder:
        name, _, argument = spec.partition(":")
        try:
            if spec.startswith(_CORRECTED):
                encoder = build(spec.removeprefix(_CORRECTED))
                if hasattr(encoder, "nearest"):
                    raise RoveError(f"{_CORRECTED} goes only before a baseline that has vectors.")
                return Corrected(spell_checker(language), encoder)
            if name not in builders:
                raise RoveError(
                    f"Unknown baseline {name!r}; choose from {', '.join(builders)}, "
                    f"or {_CORRECTED} before one of them."
                )
            return builders[name](argument)
        except ModuleNotFoundError as error:
            raise RoveError(
                f'The baseline {name} needs {error.name}: pip install ".[baselines]"'
            ) from error

    return {spec: build(spec) for spec in specs}


def build_baseline(
    spec: str,
    model: Embedder,
    corpus: Sequence[str] = (),
    run: str = "",
    epochs: int = peers.EPOCHS,
) -> Encoder:
    return build_baselines([spec], model, corpus, run, epochs)[spec]


def title(spec: str) -> str:
    """A baseline's name for a reader. Any other name stays as it is.

    >>> title("symspell+wordllama"), title("fasttext:wiki.bin"), title("RoVe")
    ('SymSpell, then WordLlama', 'fastText (wiki.bin)', 'RoVe')
    """
    if spec.startswith(_CORRECTED):
        return f"SymSpell, then {title(spec.removeprefix(_CORRECTED))}"
    name, _, argument = spec.partition(":")
    if not argument:
        return _TITLES.get(spec, spec)
    return argument if name in ("st", "python") else f"{_TITLES.get(name, name)} ({argument})"
