"""The papers' experiments: which models to train, and what to score each on."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rove_jax.config import Config, override
from rove_jax.errors import RoveError
from rove_jax.evaluation import baselines, data
from rove_jax.evaluation.controls import CONTROLS
from rove_jax.evaluation.grid.sharing import share_stages
from rove_jax.evaluation.report import grouped, read_json, write_json
from rove_jax.evaluation.runner import Result, evaluate
from rove_jax.evaluation.vectors import Encoder
from rove_jax.io.cache import cache_key
from rove_jax.serving.embedder import Embedder, load
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize
from rove_jax.training.config_files import read_config
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.pipeline import run_training
from rove_jax.training.reuse import Reuse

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
ENCODERS = [e.title for e in EXPERIMENTS.values() if "model.encoder" in e.settings]
"""The rows that differ in their encoder alone, "no context" among them."""
TABLES_ONLY = ("SRU", "stacked biLSTM", "LSTM", "biLSTM", "CNN", "ConvLSTM")
"""The rows that no picture shows, which need no curves."""
_EVERYWHERE = ("bisru", "sru", "stacked_bilstm", "none", "bme_only", "m_only")
PAPERS_SHARE = 4
"""The papers' own networks take several times as long over a word, and get 1 in so many."""

Scores = dict[int, list[Result]]
"""By the budget after which they were taken, smallest first. A result has a score for each seed."""


def experiments_for(language: str) -> Sequence[str]:
    """Outside English: the encoders of the papers' Table 1, and what the verdicts need."""
    return list(EXPERIMENTS) if language == "en" else _EVERYWHERE


@dataclasses.dataclass
class Grid:
    workdir: Path
    words: int
    seeds: int
    overrides: Mapping[str, Any]
    is_sample: bool = False
    rounds: int = 2

    @property
    def budgets(self) -> list[int]:
        """A run is trained to each in turn, to show whether more words change the ranking."""
        return sorted({math.ceil(self.words / 2**halvings) for halvings in range(self.rounds)})

    def run(self, language: str, only: Sequence[str] = (), peers: Sequence[str] = ()) -> Scores:
        """Trains and scores whatever is not in the folder yet, and returns all the scores."""
        if unknown := set(only) - set(EXPERIMENTS):
            raise RoveError(
                f"No experiment {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}."
            )
        names = [name for name in experiments_for(language) if not only or name in only]
        found: Scores = {budget: [] for budget in self.budgets}
        if names:
            for budget, results in _Language(self, language, names[0]).scores(names, peers):
                found[budget] += results
        return {budget: _across_seeds(results) for budget, results in found.items()}

    def config(self, language: str, name: str, seed: int, words: int) -> Config:
        experiment = EXPERIMENTS[name]
        config = read_config(
            experiment.config, {**self.overrides, **experiment.settings, "language": language}
        )
        seed += config.seed
        # In one folder, other budgets would only extend the run, or find it already too long.
        folder = f"{language}_{name}_seed{seed}_{'_'.join(map(str, self.budgets))}"
        words = words if config.model.lexicon else math.ceil(words / PAPERS_SHARE)
        return override(
            config, {"seed": seed, "workdir": self.workdir / folder, "train.words": words}
        )


def _across_seeds(results: list[Result]) -> list[Result]:
    alike = grouped(results, lambda r: (r.task, r.data, r.system, r.metric, r.noise, r.level))
    return [
        dataclasses.replace(part[0], scores=[result.mean for result in part])
        for part in alike.values()
    ]


class _Language:
    """One language's runs. Systems are compared by seed, so a seed gives all the same noise."""

    def __init__(self, grid: Grid, language: str, first: str) -> None:
        self._grid, self._language, self._reuse = grid, language, Reuse()
        self._first = grid.config(language, first, 0, grid.words)

    def scores(
        self, names: Sequence[str], peers: Sequence[str]
    ) -> Iterator[tuple[int, list[Result]]]:
        grid = self._grid
        for seed, name in itertools.product(range(grid.seeds), names):
            title = EXPERIMENTS[name].title
            is_papers = EXPERIMENTS[name].config.startswith("paper")
            for budget in [grid.words] if is_papers else grid.budgets:
                config = grid.config(self._language, name, seed, budget)
                make = functools.partial(self._train, config)
                yield budget, self._saved(title, config, seed, make, budget == grid.words)
        builders = {**CONTROLS, **{baselines.title(spec): self._builder(spec) for spec in peers}}
        for title, build in builders.items():
            once = functools.cache(lambda build=build: build(self._first_model))
            for seed in range(grid.seeds):
                yield grid.words, self._saved(title, self._first, seed, once, is_last=True)

    def _builder(self, spec: str) -> Callable[[Embedder], Encoder]:
        """A peer that learns from the corpus passes over it as often as RoVe's skip-gram."""
        run, epochs = self._first.workdir, math.ceil(self._first.skipgram.epochs)
        return functools.partial(baselines.build_baseline, spec, run=run, epochs=epochs)

    @functools.cached_property
    def _first_model(self) -> Embedder:
        return load(self._first.workdir)

    def _train(self, config: Config) -> Embedder:
        share_stages(config)
        return Embedder(run_training(config, reuse=self._reuse))

    def _saved(
        self, title: str, config: Config, seed: int, make: Callable[[], Encoder], is_last: bool
    ) -> list[Result]:
        key = cache_key(title, config, seed, self._grid.is_sample)
        path = self._grid.workdir / "scores" / f"{self._language}-{key}.json"
        if not path.exists():
            print(f"{self._language}: {title}, seed {seed + 1} of {self._grid.seeds}", flush=True)
            encoder = make()
            path.parent.mkdir(parents=True, exist_ok=True)
            write_json(path, list(self._score(title, encoder, seed, is_last)))
        return read_json(path)

    def _score(self, title: str, encoder: Encoder, seed: int, is_last: bool) -> Iterator[Result]:
        """Before the last round, only `readings`: the task on which encoders differ most."""
        words = self._first_model.words if is_last else ()
        run = functools.partial(
            evaluate, {title: encoder}, seeds=1, first_seed=seed, common_words=words
        )
        for dataset in self._datasets:
            if dataset.task == "similarity" and dataset.name not in (SEEN, UNSEEN):
                yield from run(data.mistyped(dataset, seed=seed))
            if not is_last:
                continue
            is_figure = (dataset.task, dataset.language) == ("paraphrase", "en")
            is_figure &= title not in TABLES_ONLY
            if dataset.name in (SEEN, UNSEEN) or dataset.task == "word-similarity":
                yield from run(dataset, levels=[0])
            else:
                yield from run(dataset, levels=CURVE_LEVELS if is_figure else TABLE_LEVELS)
            if is_figure and title in ("biSRU", "no context", "raw BME"):
                yield from run(dataset, levels=TABLE_LEVELS, kinds=OTHER_NOISE)

    @functools.cached_property
    def _datasets(self) -> list[data.Dataset]:
        language = self._language
        vocabulary = load_corpus(self._first.data, language).vocabulary
        known = set(vocabulary.words(np.arange(len(vocabulary))))
        find = data.sample_datasets if self._grid.is_sample else data.public_datasets
        datasets = []
        for task in _TASKS:
            for dataset in find(task, language)[: None if task == "typos" else 1]:
                datasets.append(dataset)
                if task == "similarity" or (task, language) == ("paraphrase", "ru"):
                    datasets += _by_unseen_words(dataset, known)
        return datasets


def _by_unseen_words(dataset: data.Dataset, known: set[str]) -> list[data.Dataset]:
    pairs = [f"{a} {b}" for a, b in zip(dataset.first, dataset.second, strict=True)]
    words = tokenize(pairs, text_rules(dataset.language)).by_text()
    seen = np.array(list(map(known.issuperset, words)))
    if min(len(set(dataset.labels[part])) for part in (seen, ~seen)) < 2:
        return []
    return [dataset.subset(SEEN, seen), dataset.subset(UNSEEN, ~seen)]
