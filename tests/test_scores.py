"""Floors under the shipped models' scores. docs/models.md has the scores themselves."""

import collections
import csv
import functools

import numpy as np
import pytest
from conftest import DATA, needs_data

import rove_jax
from rove_jax.evaluation.data import public_datasets
from rove_jax.evaluation.runner import evaluate

load = functools.cache(rove_jax.load)
pytestmark = [needs_data, pytest.mark.filterwarnings("ignore:This text is mostly outside")]


@pytest.mark.parametrize(
    ("language", "task", "kind", "floors"),
    [
        ("en", "similarity", "edit", {0: 0.85, 0.1: 0.84, 0.3: 0.82}),
        ("en", "similarity", "character", {0.1: 0.64, 0.2: 0.40}),
        ("en", "word-similarity", "edit", {0: 0.78}),
        ("en", "paraphrase", "character", {0: 0.75, 0.1: 0.687, 0.2: 0.644}),
        ("en", "classification", "edit", {0: 0.905}),
        ("ru", "similarity", "edit", {0: 0.80, 0.3: 0.78}),
        ("ru", "similarity", "character", {0.1: 0.61}),
        ("tr", "similarity", "edit", {0: 0.785, 0.3: 0.755}),
        ("tr", "similarity", "character", {0.1: 0.61}),
    ],
)
def test_scores(language, task, kind, floors):
    data = public_datasets(task, language)[0]
    results = list(evaluate({"RoVe": load(language)}, data, levels=list(floors), kinds=[kind]))
    found = {result.level: result.mean for result in results if result.metric == results[0].metric}
    assert all(found[level] >= floor for level, floor in floors.items()), found


@pytest.mark.parametrize(
    ("language", "tfidf", "symspell"),
    [
        ("de", (0.773, 0.736, 0.662), 0.724),
        ("es", (0.775, 0.743, 0.657), 0.703),
        ("fr", (0.776, 0.747, 0.676), 0.403),
        ("pt", (0.763, 0.733, 0.651), 0.630),
    ],
)
def test_scores_against_the_rivals(language, tfidf, symspell):
    def score(task, **noise):
        data = public_datasets(task, language)[0]
        return next(evaluate({"RoVe": load(language)}, data, **noise)).mean

    assert score("similarity", levels=[0]) > tfidf[0] + 0.02
    assert score("similarity", levels=[0.3], kinds=["edit"], seeds=1) > tfidf[1] + 0.02
    assert score("similarity", levels=[0.1]) > tfidf[2] - 0.02
    assert score("readings") > symspell


def test_readings_of_real_misspellings():
    toefl, jfleg = public_datasets("readings", "en")[:2]
    found = {
        (data.name, result.metric): result.mean
        for data in (toefl, jfleg)
        for result in evaluate({"RoVe": load("en")}, data)
    }
    assert found["TOEFL-Spell", "errors mended"] > 0.84
    assert found["JFLEG", "errors mended"] > 0.74
    assert found["JFLEG", "right words kept"] > 0.993


def test_text_as_it_really_comes():
    path = DATA.parent / "text-cases.tsv"
    if not path.exists():
        pytest.skip("There is no text-cases.tsv beside ROVE_DATA_DIR")
    passed = collections.defaultdict(list)
    for row in csv.DictReader(
        path.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
    ):
        near, far = load(row["language"]).similarity(row["anchor"], [row["near"], row["far"]])
        passed[row["kind"]].append(near > far)
    del passed["negation"]
    assert min(map(np.mean, passed.values())) >= 0.8
    assert np.concatenate(list(passed.values())).mean() >= 0.9
