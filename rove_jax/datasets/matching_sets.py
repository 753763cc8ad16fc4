"""The sets for matching: queries, the candidates to find them among, and the right answers."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rove_jax.datasets import people
from rove_jax.datasets.corpora import corpus_files, corpus_lines
from rove_jax.datasets.sources import fetch
from rove_jax.io.lines import read_whole_lines
from rove_jax.text.noise import add_noise

_PEOPLE, _DUPLICATES, _CORPUS_LINES = 20_000, 2_000, 100_000


class Join(NamedTuple):
    queries: list[str]
    candidates: list[str]
    answers: list[set[int]]  # for each query, the positions of the candidates that are right


def join_of_pairs(pairs: Iterable[Sequence[str]]) -> Join:
    """From (query, right candidate) pairs. A pair with no query only adds a candidate."""
    positions: dict[str, int] = {}
    answers: dict[str, set[int]] = {}
    for query, candidate in pairs:
        if candidate.strip():
            position = positions.setdefault(candidate, len(positions))
            if query.strip():
                answers.setdefault(query, set()).add(position)
    return Join(list(answers), list(positions), list(answers.values()))


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(read_whole_lines(str(path))))


def _by_key(queries: Iterable[tuple[str, str]], candidates: Sequence[tuple[str, str]]) -> Join:
    """From (key, text) rows, without the queries whose key no candidate has."""
    positions: dict[str, set[int]] = {}
    for position, (key, _) in enumerate(candidates):
        positions.setdefault(key, set()).add(position)
    asked = [(text, positions[key]) for key, text in queries if key in positions]
    return Join(
        [text for text, _ in asked], [text for _, text in candidates], [x for _, x in asked]
    )


def _abt_buy() -> Iterator[Join]:
    abt, buy = (
        [(row["unique_id"], row["title"]) for row in _rows(path)]
        for path in fetch("en/abt_buy/*Abt.csv", "en/abt_buy/*Buy.csv")
    )
    yield _by_key(buy, abt)


def _three_words() -> Iterator[Join]:
    """A search box: three words of a title, half of them mistyped. Any title with all is right."""
    titles, rng = next(_abt_buy()).candidates, np.random.default_rng(0)
    words = [re.findall("[a-z]{3,}", title.lower()) for title in titles]
    drawn = [[own[i] for i in sorted(rng.permutation(len(own))[:3])] for own in words]
    bags = list(map(set, words))
    answers = [{i for i, bag in enumerate(bags) if bag.issuperset(three)} for three in drawn]
    yield Join(add_noise(list(map(" ".join, drawn)), 0.5, kind="edit"), titles, answers)


def _autofj() -> Iterator[Join]:
    pairs, tables = (sorted(fetch(f"en/autofj/*/{name}.csv")) for name in ("gt", "left"))
    for pair_file, table in zip(pairs, tables, strict=True):
        yield _by_key(
            [(row["id_l"], row["title_r"]) for row in _rows(pair_file)],
            [(row["id"], row["title"]) for row in _rows(table)],
        )


def _covid_faq() -> Iterator[Join]:
    rows = _rows(*fetch("en/covid_faq/*"))
    questions = [(text, text) for text in dict.fromkeys(row["question_1"] for row in rows)]
    asked = ((row["question_1"], row["question_2"]) for row in rows if row["similar"] == "1")
    yield _by_key(asked, questions)


def _people() -> Iterator[Join]:
    lines = (line for path in corpus_files("english") for line in corpus_lines(path))
    persons = people.invent(_PEOPLE, itertools.islice(lines, _CORPUS_LINES))
    duplicates = people.written_again(persons[:_DUPLICATES])
    yield Join(duplicates, list(map(str, persons)), [{i} for i in range(_DUPLICATES)])


SETS: dict[str, Callable[[], Iterator[Join]]] = {
    "Abt-Buy titles": _abt_buy,
    "Three mistyped words of an Abt title": _three_words,
    "AutoFJ": _autofj,
    "COVID FAQ": _covid_faq,
    "Generated names with addresses": _people,
}
"""A set's score is the mean over its joins."""
