"""The papers' experiments: which models to train, and what to score each on."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rove_jax.config import Config
from rove_jax.errors import RoveError
from rove_jax.evaluation import baselines, controls, data
from rove_jax.evaluation.grid.sharing import share_stages
from rove_jax.evaluation.report import read_json, write_json
from rove_jax.evaluation.runner import Result, evaluate
from rove_jax.evaluation.vectors import Encoder
from rove_jax.io.cache import cache_key
from rove_jax.serving.embedder import Embedder, load
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize
from rove_jax.training.config_files import read_config
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.pipeline import run_training

TABLE_LEVELS = (0, 0.1, 0.2)
CURVE_LEVELS = (0, 0.05, 0.1, 0.2, 0.3)
OTHER_NOISE = ("insert", "delete", "swap", "shuffle")
SEEN, UNSEEN = "seen words only", "with unseen words"
_TASKS = ("paraphrase", "entailment", "sentiment", "similarity", "word-similarity", "typos")


class Experiment(NamedTuple):
    title: str
    config: str = "en_bisru"
    settings: Mapping[str, Any] = {}


def _encoder(title: str, name: str) -> Experiment:
    return Experiment(title, settings={"model.encoder": name})


EXPERIMENTS = {
    "bisru": _encoder("biSRU", "bisru"),
    "sru": _encoder("SRU", "sru"),
    "stacked_bilstm": Experiment(
        "stacked biLSTM", settings={"model.encoder": "stacked_bilstm", "model.encoder_layers": 2}
    ),
    "lstm": _encoder("LSTM", "lstm"),
    "bilstm": _encoder("biLSTM", "bilstm"),
    "cnn": _encoder("CNN", "cnn"),
    "convlstm": _encoder("ConvLSTM", "convlstm"),
    "none": _encoder("no context", "none"),
    "bme_only": Experiment("biSRU, BME only", settings={"model.ngram_buckets": 0}),
    "m_only": Experiment(
        "biSRU, M only", settings={"model.ngram_buckets": 0, "model.n_begin": 0, "model.n_end": 0}
    ),
    "paper_2018": Experiment("papers' loss, 2018 biSRU", "paper_2018", {"targets.teacher": ""}),
    "paper_2016": Experiment("papers' loss, 2016 LSTM", "paper_2016", {"targets.teacher": ""}),
}
TABLES_ONLY = ("SRU", "stacked biLSTM", "LSTM", "biLSTM", "CNN", "ConvLSTM")
"""The rows that no picture shows, which need no curves."""
_TABLE_1 = ("bisru", "sru", "stacked_bilstm")


def experiments_for(language: str) -> Sequence[str]:
    """The papers try everything in English, and only Table 1's encoders in other languages."""
    return list(EXPERIMENTS) if language == "en" else _TABLE_1


@dataclasses.dataclass
class Grid:
    workdir: Path
    words: int
    seeds: int
    overrides: Mapping[str, Any]
    is_sample: bool = False

    def run(
        self, language: str, only: Sequence[str] = (), peers: Sequence[str] = ()
    ) -> list[Result]:
        """Trains and scores whatever is not in the folder yet, and returns all the scores."""
        if unknown := set(only) - set(EXPERIMENTS):
            raise RoveError(
                f"No experiment {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}."
            )
        names = [name for name in experiments_for(language) if not only or name in only]
        if not names:
            return []
        datasets = functools.cache(lambda: list(self._datasets(language)))
        results: list[Result] = []

        def score(title: str, config: Config, make: Any) -> None:
            key = cache_key(title, config, self.seeds, self.is_sample)
            path = self.workdir / "scores" / f"{language}-{key}.json"
            if not path.exists():
                print(f"{language}: {title}", flush=True)
                encoder = make()
                path.parent.mkdir(parents=True, exist_ok=True)
                write_json(path, list(self._scores(title, encoder, datasets(), first().words)))
            results.extend(read_json(path))

        first_config = self._config(language, names[0])
        first = functools.cache(lambda: load(first_config.workdir))
        for name in names:
            config = self._config(language, name)
            score(EXPERIMENTS[name].title, config, functools.partial(self._train, config))
        score("untrained", first_config, lambda: controls.untrained(first()))
        score("raw BME", first_config, lambda: controls.raw_bme(first()))
        for spec in peers:
            score(
                baselines.title(spec),
                first_config,
                lambda spec=spec: baselines.build_baseline(spec, first(), run=first_config.workdir),
            )
        return results

    def _config(self, language: str, name: str) -> Config:
        experiment = EXPERIMENTS[name]
        place = {
            "language": language,
            # In one folder, another budget would only extend the run, or find it already too long.
            "workdir": self.workdir / f"{language}_{name}_{self.words}",
            "train.words": self.words,
        }
        return read_config(experiment.config, {**self.overrides, **experiment.settings, **place})

    def _train(self, config: Config) -> Embedder:
        share_stages(config)
        return Embedder(run_training(config))

    def _datasets(self, language: str) -> Iterator[data.Dataset]:
        config = self._config(language, "bisru")
        vocabulary = load_corpus(config.data, language).vocabulary
        known = set(vocabulary.words(np.arange(len(vocabulary))))
        find = data.sample_datasets if self.is_sample else data.public_datasets
        for task in _TASKS:
            for dataset in find(task, language)[: None if task == "typos" else 1]:
                yield dataset
                if task == "similarity":
                    yield data.mistyped(dataset)
                if task == "similarity" or (task, language) == ("paraphrase", "ru"):
                    pairs = [f"{a} {b}" for a, b in zip(dataset.first, dataset.second, strict=True)]
                    seen = np.array(
                        [
                            known.issuperset(w)
                            for w in tokenize(pairs, text_rules(language)).by_text()
                        ]
                    )
                    if min(len(set(dataset.labels[part])) for part in (seen, ~seen)) > 1:
                        yield from (dataset.subset(SEEN, seen), dataset.subset(UNSEEN, ~seen))

    def _scores(
        self, title: str, encoder: Encoder, datasets: list[data.Dataset], words: list[str]
    ) -> Iterator[Result]:
        run = functools.partial(evaluate, {title: encoder}, seeds=self.seeds, common_words=words)
        for dataset in datasets:
            is_figure = (dataset.task, dataset.language) == ("paraphrase", "en")
            is_figure &= title not in TABLES_ONLY
            if dataset.name in (SEEN, UNSEEN) or dataset.task == "word-similarity":
                yield from run(dataset, levels=[0])
            else:
                yield from run(dataset, levels=CURVE_LEVELS if is_figure else TABLE_LEVELS)
            if is_figure and title in ("biSRU", "no context", "raw BME"):
                yield from run(dataset, levels=TABLE_LEVELS, kinds=OTHER_NOISE)
