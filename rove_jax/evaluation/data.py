"""The rows that a task is scored on: a public set, a user's table or the built-in sample."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rove_jax.datasets.evaluation_sets import SETS, Example, read_split
from rove_jax.datasets.sources import is_obtainable
from rove_jax.errors import RoveError
from rove_jax.io.tables import Column, Row, read_table
from rove_jax.text.noise import add_noise

_IN_TEXTS = ("multilexnorm_en", "ruspellru", "multilexnorm_tr")
_LISTED = ("typos_de", "typos_es", "typos_fr", "typos_pt")
PUBLIC_SETS = {
    "paraphrase": ("mrpc", "paraphraser", "turkqp"),
    "entailment": ("snli",),
    "sentiment": ("sst", "rutweetcorp", "rusentiment", "movie_polarity"),
    "classification": ("banking77",),
    "similarity": ("stsb", "stsb_ru", "stsb_tr", "stsb_de", "stsb_es", "stsb_fr", "stsb_pt"),
    "word-similarity": ("men",),
    "typos": ("toefl_spell", *_IN_TEXTS, *_LISTED),
    "readings": ("toefl_spell", "jfleg", *_IN_TEXTS, *_LISTED),
}
LABELLED_TEXTS = ("sentiment", "classification")
"""The tasks whose rows are one text and its class."""
CORRECTIONS = ("typos", "readings")
"""The tasks whose rows are a text as typed and as meant."""
FOLDS = 5

_FIRST = ("text1", "sentence1", "word1", "question1", "q1", "premise", "text_a", "first")
_SECOND = ("text2", "sentence2", "word2", "question2", "q2", "hypothesis", "text_b", "second")
_LABEL = ("label", "class", "gold_label", "sentiment", "is_duplicate", "duplicate", "positive")
_SCORE = ("score", "similarity", "label")
_CORRECTION = (("typo", "misspelling", *_FIRST), ("correction", *_SECOND))
_COLUMNS: dict[str, Sequence[Column]] = {
    "paraphrase": (_FIRST, _SECOND, _LABEL),
    "entailment": (_FIRST, _SECOND, _LABEL),
    "sentiment": (("text", "sentence", "review", "tweet"), _LABEL),
    "classification": (("text", "sentence", "query"), ("label", "class", "category", "intent")),
    "similarity": (_FIRST, _SECOND, _SCORE),
    "word-similarity": (_FIRST, _SECOND, _SCORE),
    "typos": _CORRECTION,
    "readings": _CORRECTION,
}
_POSITIVE = {"1", "true", "yes", "pos", "positive", "paraphrase", "duplicate", "entailment"}
_NEGATIVE = {"0", "-1", "false", "no", "neg", "negative", "contradiction", "not_entailment"}


@dataclasses.dataclass(frozen=True)
class Dataset:
    task: str
    name: str
    language: str
    first: list[str]
    second: list[str]  # empty strings for a task on single texts
    labels: np.ndarray  # (rows,) scores, or class numbers with 1 the positive of two
    train: "Dataset | None" = None  # to fit a classifier on; without it, cross-validation
    note: str = ""

    def __len__(self) -> int:
        return len(self.first)

    def subset(self, name: str, chosen: np.ndarray) -> "Dataset":
        first, second = (
            [texts[i] for i in np.flatnonzero(chosen)] for texts in (self.first, self.second)
        )
        return dataclasses.replace(
            self, name=name, first=first, second=second, labels=self.labels[chosen]
        )


def _dataset(
    task: str, name: str, language: str, rows: Iterable[Example], note: str = ""
) -> Dataset:
    first, second, labels = zip(*rows, strict=True)
    return Dataset(task, name, language, list(first), list(second), np.array(labels), note=note)


def public_datasets(task: str, language: str, split: str | None = None) -> list[Dataset]:
    """The task's sets in that language: their reported split or, where they have it, `split`."""
    found = []
    for name in (name for name in PUBLIC_SETS[task] if SETS[name].language == language):
        splits = SETS[name].splits
        chosen = split if split and split in splits else next(iter(splits))
        if not is_obtainable(splits[chosen]):
            continue
        title = f"{SETS[name].title} {chosen}".removesuffix(" all")
        data = _dataset(task, title, language, read_split(name, chosen))
        if task in LABELLED_TEXTS and "train" in splits and chosen != "train":
            train = _dataset(task, title, language, read_split(name, "train"))
            data = dataclasses.replace(data, train=train)
        found.append(data)
    if task == "readings":
        found += map(mistyped, public_datasets("similarity", language, split))
    return found


def mistyped(data: Dataset, seed: int = 0) -> Dataset:
    """A set for `readings`, from another's first texts: a fifth of their words mistyped."""
    meant = list(dict.fromkeys(data.first))
    typed = add_noise(meant, 0.2, kind="typing", language=data.language, seed=seed)
    name = f"{data.name} with generated typos"
    return Dataset("readings", name, data.language, typed, meant, np.zeros(len(meant)))


def sample_datasets(task: str, language: str) -> list[Dataset]:
    columns = [[name] for name in ("language", "task", "first", "second", "label")]
    rows = (row.cells for row in read_table(str(Path(__file__).parent / "sample.tsv"), columns))
    chosen = [(a, b, float(label)) for *key, a, b, label in rows if key == [language, task]]
    note = "model-labelled, and too small to quote"
    return [_dataset(task, "Sample", language, chosen, note)] if chosen else []


def user_dataset(
    task: str,
    path: str,
    language: str,
    columns: Sequence[str] = (),
    encoding: str = "utf-8",
    positive: str | None = None,
) -> Dataset:
    if columns and len(columns) != len(_COLUMNS[task]):
        usual = ",".join(column[0] for column in _COLUMNS[task])
        raise RoveError(
            f"For {task}, --columns takes {len(_COLUMNS[task])} names, such as {usual}."
        )
    table = read_table(path, [[name] for name in columns] or _COLUMNS[task], encoding)
    rows = [row for row in table if any(cell.strip() for cell in row.cells)]
    if not rows:
        raise RoveError(f"{path} has no rows below its header.")
    note = ""
    if task in CORRECTIONS:
        labels = [0.0] * len(rows)
    elif task.endswith("similarity"):
        labels = [_score(row, path) for row in rows]
        if len(set(labels)) < 2:
            raise RoveError(f"Every score in {path} is the same, so there is nothing to rank.")
    else:
        if task == "entailment":
            rows = [row for row in rows if _label(row.cells[-1]) not in ("neutral", "-")]
        labels, note = _classes(rows, path, task, positive)
    examples = (
        (row.cells[0], "" if task in LABELLED_TEXTS else row.cells[1], label)
        for row, label in zip(rows, labels, strict=True)
    )
    return _dataset(task, Path(path).name, language, examples, note)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return math.nan


def _score(row: Row, path: str) -> float:
    if not math.isfinite(score := _number(row.cells[-1])):
        raise RoveError(
            f"Line {row.line} of {path}: the score {row.cells[-1][:40]!r} is not a number."
        )
    return score


def _label(cell: str) -> str:
    """One spelling for "1", "1.0" and " 1", and for "Pos" and "pos"."""
    number = _number(cell)
    return str(number).removesuffix(".0") if math.isfinite(number) else cell.strip().casefold()


def _classes(
    rows: list[Row], path: str, task: str, positive: str | None
) -> tuple[list[float], str]:
    """Each row's class number, and a note that says how the labels were read."""
    labels = [_label(row.cells[-1]) for row in rows]
    if "" in labels:
        raise RoveError(f"Line {rows[labels.index('')].line} of {path} has no label.")
    names = sorted(set(labels))
    shown = ", ".join(repr(name[:30]) for name in names[:10])
    if len(names) < 2:
        raise RoveError(f"{path} has only one class ({shown}); scoring needs at least two.")
    chosen = {_label(positive)} if positive else _POSITIVE & set(names)
    is_binary = bool(positive) or (
        task != "classification"
        and set(names) - chosen <= _NEGATIVE
        and not {"0", "-1"} <= set(names)
    )
    if is_binary and chosen & set(names):
        numbers = [float(label in chosen) for label in labels]
        note = f"positive class: {', '.join(map(repr, sorted(chosen)))}"
    elif task in LABELLED_TEXTS and not positive:
        number = {name: float(place) for place, name in enumerate(names)}
        numbers = [number[label] for label in labels]
        if task == "classification":
            note = f"{len(names)} classes"
        elif len(names) == 2:
            note = f"positive class: {names[1]!r}"
        else:
            note = f"each of {shown} against the rest"
    else:
        raise RoveError(f"{path} has the labels {shown}. Name the positive one with --positive.")
    sizes = np.bincount(np.array(numbers, int))
    if task in LABELLED_TEXTS and sizes.min() < FOLDS:
        smallest = labels[numbers.index(int(sizes.argmin()))]
        raise RoveError(
            f"The class {smallest[:30]!r} of {path} has {sizes.min()} "
            f"rows; {FOLDS}-fold cross-validation needs {FOLDS} of each."
        )
    return numbers, note
