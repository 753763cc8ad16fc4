"""Scoring several systems on the same noisy texts."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rove_jax.evaluation import matching, tasks
from rove_jax.evaluation.alignment import align
from rove_jax.evaluation.data import CORRECTIONS, Dataset
from rove_jax.evaluation.readings import find_readers, reading_scores
from rove_jax.evaluation.vectors import NEAREST_TASKS
from rove_jax.text.noise import add_noise


@dataclasses.dataclass(frozen=True)
class Result:
    task: str
    data: str
    note: str
    rows: int
    system: str
    metric: str
    noise: str  # a kind of noise, or "real" where the data set brings its own misspellings
    level: float
    scores: list[float]  # one for each seed

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def spread(self) -> float:
        """The standard deviation over seeds."""
        return float(np.std(self.scores, ddof=1)) if len(self.scores) > 1 else 0.0


def evaluate(
    systems: Mapping[str, Any],
    data: Dataset | matching.MatchingSet,
    *,
    levels: Sequence[float] = (0, 0.1, 0.2),
    kinds: Sequence[str] = ("character",),
    seeds: int = 3,
    first_seed: int = 0,
    common_words: Sequence[str] = (),
) -> Iterator[Result]:
    """Every system's scores on one data set. `common_words` are the distractors for typos.

    A task leaves out the systems that cannot do it, as `readings` does those that read no words.
    """
    if data.task not in NEAREST_TASKS:
        systems = {name: x for name, x in systems.items() if not hasattr(x, "nearest")}
    if data.task != "classification":
        systems = {name: x for name, x in systems.items() if not tasks.is_estimator(x)}
    result = functools.partial(Result, data.task, data.name)
    if isinstance(data, Dataset) and data.task in CORRECTIONS:
        aligned = align(data)
        count = sum(len(text.corrections) for text in aligned)
        note = "; ".join(filter(None, [f"{count:,} typos", data.note]))
        if data.task == "typos":
            scored = {n: tasks.typo_scores(e, data, common_words) for n, e in systems.items()}
        else:
            readers = find_readers(systems)
            scored = {n: reading_scores(r, aligned, data.language) for n, r in readers.items()}
        for name, found in scored.items():
            for metric, score in found.items():
                yield result(note, len(data), name, metric, "real", 0, [score])
        return
    if isinstance(data, Dataset):
        texts, scorer_of = tasks.texts_of(data), functools.partial(tasks.scorer, data=data)
    else:
        texts, scorer_of = data.queries, functools.partial(matching.scorer, data=data)
    noisy = {
        (kind, level): [
            add_noise(texts, level, kind=kind, language=data.language, seed=s)
            for s in range(first_seed, first_seed + seeds)
        ]
        for kind in kinds
        for level in levels
        if level
    }
    for name, system in systems.items():
        scorer = scorer_of(system)
        clean = [scorer(texts)] if 0 in levels else []
        for kind in kinds:
            for level in levels:
                runs = list(map(scorer, noisy[kind, level])) if level else clean
                for metric in runs[0]:
                    scores = [float(run[metric]) for run in runs]
                    yield result(data.note, len(data), name, metric, kind, level, scores)
