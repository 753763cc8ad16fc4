"""Scoring several systems on the same noisy texts."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rove_jax.evaluation import tasks
from rove_jax.evaluation.data import Dataset
from rove_jax.text.noise import add_noise


@dataclasses.dataclass(frozen=True)
class Result:
    task: str
    data: str
    note: str
    rows: int
    system: str
    metric: str
    noise: str  # a kind of noise, or "real" for real misspellings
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
    systems: Mapping[str, tasks.Encoder],
    data: Dataset,
    *,
    levels: Sequence[float] = (0, 0.1, 0.2),
    kinds: Sequence[str] = ("character",),
    seeds: int = 3,
    common_words: Sequence[str] = (),
) -> Iterator[Result]:
    """Every system's scores on one data set. `common_words` are the distractors for typos."""
    result = functools.partial(Result, data.task, data.name)
    if data.task == "typos":
        count = sum(len(corrections) for _, corrections in tasks.find_typos(data))
        note = "; ".join(filter(None, [f"{count:,} typos", data.note]))
        for name, encoder in systems.items():
            for metric, score in tasks.typo_scores(encoder, data, common_words).items():
                yield result(note, len(data), name, metric, "real", 0, [score])
        return
    texts = tasks.texts_of(data)
    noisy = {
        (kind, level): [
            add_noise(texts, level, kind=kind, language=data.language, seed=s) for s in range(seeds)
        ]
        for kind in kinds
        for level in levels
        if level
    }
    for name, encoder in systems.items():
        scorer = (tasks.sentiment_scorer if data.task == "sentiment" else tasks.pair_scorer)(
            encoder, data
        )
        clean = [scorer(texts)] if 0 in levels else []
        for kind in kinds:
            for level in levels:
                runs = list(map(scorer, noisy[kind, level])) if level else clean
                for metric in runs[0]:
                    scores = [float(run[metric]) for run in runs]
                    yield result(data.note, len(data), name, metric, kind, level, scores)
