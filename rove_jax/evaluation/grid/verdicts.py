"""Whether the grid's scores bear out each of the papers' claims."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

from rove_jax.evaluation.controls import CONTROLS
from rove_jax.evaluation.grid.experiments import (
    ENCODERS,
    EXPERIMENTS,
    SEEN,
    TABLE_LEVELS,
    UNSEEN,
)
from rove_jax.evaluation.report import grouped
from rove_jax.evaluation.runner import Result

CONFIDENCE = 0.95
_PAPERS_TASKS = ("paraphrase", "entailment", "sentiment")
_READING_WEIGHTS = {"errors mended": 0.2, "right words kept": 0.8}


class Measure(NamedTuple):
    """A weighted mean of a system's results."""

    title: str
    weight: Callable[[Result], float]

    def by_system(self, results: Sequence[Result]) -> dict[str, np.ndarray]:
        """(seeds,) scores."""
        counted = (r for r in results if r.data not in (SEEN, UNSEEN) and self.weight(r))
        return {
            system: np.average([r.scores for r in part], 0, list(map(self.weight, part)))
            for system, part in grouped(counted, lambda r: r.system).items()
        }


def _is_noisy(result: Result) -> bool:
    return result.noise == "character" and result.level in TABLE_LEVELS[1:]


PAPERS = Measure(
    "On the papers' tasks",
    lambda r: r.task in _PAPERS_TASKS and _is_noisy(r) and r.metric != "logistic AUC",
)
SIMILARITY = Measure("On STS-B", lambda r: _is_noisy(r) and r.metric == "Spearman")
TYPOS = Measure("On real misspellings", lambda r: (r.task, r.metric) == ("typos", "top 1"))
READING = Measure("In reading words", lambda r: _READING_WEIGHTS.get(r.metric, 0))


class Lead(NamedTuple):
    """One system's score less a rival's."""

    rival: str
    mean: float
    margin: float  # half the confidence interval; infinite with one seed

    @property
    def sign(self) -> int:
        """1 or -1 where chance does not explain the lead, and otherwise 0."""
        return int(np.sign(self.mean)) if abs(self.mean) > self.margin else 0


def lead(scores: Mapping[str, np.ndarray], system: str, rival: str) -> Lead:
    """Paired by seed, since a seed's systems share their noise and their early stages."""
    gaps = scores[system] - scores[rival]
    if len(gaps) < 2:
        return Lead(rival, float(gaps[0]), np.inf)
    margin = scipy.stats.t.ppf((1 + CONFIDENCE) / 2, len(gaps) - 1) * scipy.stats.sem(gaps)
    return Lead(rival, float(gaps.mean()), float(margin))


class Claim(NamedTuple):
    """That `system` leads every rival."""

    title: str
    system: str
    against: str
    is_rival: Callable[[str], bool]
    measures: tuple[Measure, ...]

    def weakest_lead(self, measure: Measure, results: Sequence[Result]) -> Lead | None:
        """The lead that decides the claim, or None if it was not tested."""
        scores = measure.by_system(results)
        rivals = filter(self.is_rival, scores) if self.system in scores else ()
        leads = (lead(scores, self.system, rival) for rival in rivals)
        return min(leads, key=lambda found: (found.sign, found.mean), default=None)


def is_peer(system: str) -> bool:
    return system not in {*CONTROLS, *(experiment.title for experiment in EXPERIMENTS.values())}


CLAIMS = (
    Claim(
        "Is RoVe more robust to noise than its peers?",
        "biSRU",
        "the peers",
        is_peer,
        (PAPERS, SIMILARITY),
    ),
    Claim(
        "Is the papers' own network?",
        "papers' loss, 2018 biSRU",
        "the peers",
        is_peer,
        (PAPERS,),
    ),
    Claim(
        "Does context help?",
        "biSRU",
        "no context",
        lambda x: x == "no context",
        (PAPERS, SIMILARITY, READING),
    ),
    Claim(
        "Do B and E help?",
        "biSRU, BME only",
        "M only",
        lambda x: x == "biSRU, M only",
        (PAPERS, TYPOS),
    ),
    Claim(
        "Is the biSRU the best encoder?",
        "biSRU",
        "other encoders",
        lambda x: x in ENCODERS and x not in ("biSRU", "no context"),
        (PAPERS, READING),
    ),
)


class Finding(NamedTuple):
    claim: Claim
    measure: Measure
    leads: dict[str, Lead]  # by language, where it was tested

    @property
    def holds_in(self) -> list[str]:
        return [language for language, found in self.leads.items() if found.sign > 0]

    @property
    def has_seeds(self) -> bool:
        return all(np.isfinite(found.margin) for found in self.leads.values())

    @property
    def verdict(self) -> str:
        holds = self.holds_in
        if not self.leads:
            return "not tested"
        if not self.has_seeds:
            return "one seed cannot tell"
        if len(holds) == len(self.leads):
            return "yes"
        if holds:
            return f"clearly so only in {' and '.join(holds)}"
        return "no" if any(found.sign for found in self.leads.values()) else "no clear difference"


def findings(results: Mapping[str, Sequence[Result]]) -> Iterator[Finding]:
    """From each language's results at the full budget."""
    for claim in CLAIMS:
        for measure in claim.measures:
            leads = {name: claim.weakest_lead(measure, part) for name, part in results.items()}
            yield Finding(claim, measure, {name: x for name, x in leads.items() if x})


def changes_of_order(before: Sequence[Result], after: Sequence[Result]) -> tuple[int, list[str]]:
    """How many pairs of encoders either budget tells apart, and those that the other reverses."""
    scores = [READING.by_system(part) for part in (before, after)]
    apart, reversed_pairs = 0, []
    for pair in itertools.combinations([name for name in ENCODERS if name in scores[1]], 2):
        early, late = (lead(part, *pair) for part in scores)
        if early.sign or late.sign:
            apart += 1
            if early.mean * late.mean < 0:
                reversed_pairs.append(" and ".join(pair))
    return apart, reversed_pairs
