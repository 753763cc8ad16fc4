"""The task `matching`: how often a query's best candidate is a right one."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.datasets.matching_sets import SETS, Join, join_of_pairs
from rove_jax.errors import RoveError
from rove_jax.evaluation.data import sample_datasets
from rove_jax.evaluation.vectors import adapted, encode, nearest_two
from rove_jax.io.tables import read_table
from rove_jax.serving.embedder import Embedder

_COLUMNS = (("query", "text1", "first"), ("match", "candidate", "text2", "second"))


@dataclasses.dataclass(frozen=True)
class MatchingSet:
    name: str
    language: str
    joins: list[Join]  # The score is the mean of theirs.
    about: str = ""
    task = "matching"

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def queries(self) -> list[str]:
        return [query for join in self.joins for query in join.queries]

    @property
    def note(self) -> str:
        candidates = f"{sum(len(join.candidates) for join in self.joins):,} candidates"
        joins = f" in {len(self.joins)} sets" if len(self.joins) > 1 else ""
        return "; ".join(filter(None, [candidates + joins, self.about]))


def public_sets(language: str) -> list[MatchingSet]:
    return [MatchingSet(x, language, list(read())) for x, read in SETS.items() if language == "en"]


def sample_sets(language: str) -> list[MatchingSet]:
    """The sample's paraphrases, each among the second texts of all its pairs."""
    found = []
    for data in sample_datasets("paraphrase", language):
        queries = [
            text if label else "" for text, label in zip(data.first, data.labels, strict=True)
        ]
        join = join_of_pairs(zip(queries, data.second, strict=True))
        found.append(MatchingSet(data.name, language, [join], data.note))
    return found


def user_set(path: str, language: str, columns: Sequence[str], encoding: str) -> MatchingSet:
    if columns and len(columns) != len(_COLUMNS):
        raise RoveError("For matching, --columns takes 2 names, such as query,match.")
    rows = read_table(path, [[name] for name in columns] or _COLUMNS, encoding)
    join = join_of_pairs(row.cells for row in rows)
    if not join.queries or len(join.candidates) < 2:
        raise RoveError(f"{path} needs a query with its match, and at least one other candidate.")
    return MatchingSet(Path(path).name, language, [join])


def finder(system: Any, candidates: list[str]) -> Callable[[list[str]], np.ndarray]:
    """A function from queries to the (queries,) positions of their best candidates."""
    if isinstance(system, Embedder):
        among = system.candidates(candidates)
        return lambda queries: system.match(queries, among).indices[:, 0]
    if hasattr(system, "nearest"):
        return lambda queries: system.nearest(queries, candidates)
    encoder = adapted(system, candidates)
    vectors, positions = encode(encoder, candidates), range(len(candidates))
    return lambda queries: nearest_two(positions, vectors, encode(encoder, queries))[:, 0]


def scorer(system: Any, data: MatchingSet) -> Callable[[list[str]], dict[str, float]]:
    """Scores one version, clean or noisy, of `data.queries`. The candidates stay clean."""
    finders = [finder(system, join.candidates) for join in data.joins]

    def score(queries: list[str]) -> dict[str, float]:
        remaining, shares = iter(queries), []
        for join, find in zip(data.joins, finders, strict=True):
            found = find(list(itertools.islice(remaining, len(join.queries)))).tolist()
            shares.append(
                np.mean([x in right for x, right in zip(found, join.answers, strict=True)])
            )
        return {"top 1": float(np.mean(shares))}

    return score
