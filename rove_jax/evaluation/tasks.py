"""How each task turns an encoder's vectors into scores."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from rove_jax.evaluation import classifiers
from rove_jax.evaluation.alignment import align, are_sentences
from rove_jax.evaluation.data import FOLDS, LABELLED_TEXTS, Dataset
from rove_jax.evaluation.vectors import Encoder, Vectors, adapted, encode, nearest_two, pair_cosines
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import normalize_words

COMMON_WORDS = 20_000
"""A misspelling looks for its word among this many common words and all the corrections."""

FEW_ROWS, DRAWS = 10, 10

Scores = dict[str, float]
Scorer = Callable[[list[str]], Scores]
"""Scores one version, clean or noisy, of `texts_of(data)`."""

Fold = tuple[np.ndarray, np.ndarray]
"""The training rows to fit on, and the rows to score."""


def texts_of(data: Dataset) -> list[str]:
    return data.first if data.task in LABELLED_TEXTS else data.first + data.second


def scorer(encoder: Encoder, data: Dataset) -> Scorer:
    """Whatever is fitted sees clean text only, and never the labels of the rows that it scores."""
    if hasattr(encoder, "nearest"):
        return _nearest_row_scorer(encoder.nearest, data)
    if is_estimator(encoder):
        return _estimator_scorer(encoder, data)
    make = {"sentiment": _sentiment_scorer, "classification": _classification_scorer}
    return make.get(data.task, _pair_scorer)(adapted(encoder, texts_of(data.train or data)), data)


def _pair_scorer(encoder: Encoder, data: Dataset) -> Scorer:
    def score(texts: list[str]) -> Scores:
        vectors = encode(encoder, texts)
        cosines = pair_cosines(vectors[: len(data)], vectors[len(data) :])
        if not data.task.endswith("similarity"):
            return {"ROC AUC": roc_auc_score(data.labels, cosines)}
        scores = {
            "Spearman": scipy.stats.spearmanr(data.labels, cosines)[0] if np.ptp(cosines) else 0
        }
        if data.task == "similarity":
            low, high = data.labels.min(), data.labels.max()
            goal = data.labels if low >= 0 and high <= 1 else (data.labels - low) / (high - low)
            scores["MSE"] = np.mean((np.clip(cosines, 0, 1) - goal) ** 2)
        return scores

    return score


def _folds(data: Dataset) -> list[Fold]:
    if data.train:
        return [(np.arange(len(data.train)), np.arange(len(data)))]
    return list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(data.first, data.labels))


def _sentiment_scorer(encoder: Encoder, data: Dataset) -> Scorer:
    train, folds = data.train or data, _folds(data)
    clean = encode(encoder, train.first)
    kinds = {
        "naive Bayes AUC": classifiers.naive_bayes,
        "logistic AUC": classifiers.linear_for_sentiment,
    }
    fitted = {
        metric: [(fit(clean[seen], train.labels[seen]), held) for seen, held in folds]
        for metric, fit in kinds.items()
    }
    is_class = data.labels[:, None] == np.unique(data.labels)

    def score(texts: list[str]) -> Scores:
        vectors = encode(encoder, texts)

        def area(classifier: object, held: np.ndarray) -> float:
            # Naive Bayes divides by zero if every text has the same vector; that scores 0.5.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                odds = classifiers.log_odds(classifier, vectors[held])
            return roc_auc_score(is_class[held], np.nan_to_num(odds))

        return {
            metric: float(np.mean([area(*fit) for fit in fits])) for metric, fits in fitted.items()
        }

    return score


def few_rows(rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """`FEW_ROWS` of each class among `rows`, or all of a smaller class."""
    rows = np.random.default_rng(seed).permutation(rows)
    return np.concatenate([rows[labels[rows] == label][:FEW_ROWS] for label in np.unique(labels)])


def _splits(data: Dataset) -> dict[str, list[Fold]]:
    """The folds behind each metric of `classification`."""
    folds, labels = _folds(data), (data.train or data).labels
    draws = [
        (few_rows(seen, labels, seed), held)
        for seed, (seen, held) in zip(range(DRAWS), itertools.cycle(folds))
    ]
    return {"accuracy": folds, f"accuracy, {FEW_ROWS} a class": draws}


def _nearest_row_scorer(nearest: Callable[..., np.ndarray], data: Dataset) -> Scorer:
    """With no vectors to fit on, a text gets the class of the nearest training row."""
    train, splits = data.train or data, _splits(data)

    def score(texts: list[str]) -> Scores:
        def accuracy(seen: np.ndarray, held: np.ndarray) -> float:
            found = nearest([texts[row] for row in held], [train.first[row] for row in seen])
            return np.mean(train.labels[seen[found]] == data.labels[held])

        return {
            metric: float(np.mean([accuracy(*fold) for fold in folds]))
            for metric, folds in splits.items()
        }

    return score


def is_estimator(system: object) -> bool:
    """Whether this is a scikit-learn classifier of texts, which does `classification` only."""
    return hasattr(system, "predict") and not hasattr(system, "encode")


def _estimator_scorer(estimator: object, data: Dataset) -> Scorer:
    train = data.train or data

    def fit(seen: np.ndarray) -> Any:
        return clone(estimator).fit([train.first[row] for row in seen], train.labels[seen])

    fitted = {
        metric: [(fit(seen), held) for seen, held in folds]
        for metric, folds in _splits(data).items()
    }

    def score(texts: list[str]) -> Scores:
        def accuracy(one: Any, held: np.ndarray) -> float:
            return one.score([texts[row] for row in held], data.labels[held])

        return {
            metric: float(np.mean([accuracy(*fit) for fit in fits]))
            for metric, fits in fitted.items()
        }

    return score


def _classification_scorer(encoder: Encoder, data: Dataset) -> Scorer:
    train = data.train or data
    clean = encode(encoder, train.first)
    fit = classifiers.linear_for_classes
    fitted = {
        metric: [(fit(clean[seen], train.labels[seen]), held) for seen, held in splits]
        for metric, splits in _splits(data).items()
    }

    def score(texts: list[str]) -> Scores:
        vectors = encode(encoder, texts)
        return {
            metric: float(np.mean([one.score(vectors[at], data.labels[at]) for one, at in fits]))
            for metric, fits in fitted.items()
        }

    return score


def typo_scores(encoder: Encoder, data: Dataset, common_words: Sequence[str]) -> Scores:
    """How often the nearest word to a typo, other than the typo itself, is its correction."""
    texts = [text for text in align(data) if text.corrections]
    typos = [text.words[at] for text in texts for at in text.corrections]
    answers = [word for text in texts for word in text.corrections.values()]
    common = normalize_words(common_words[:COMMON_WORDS], text_rules(data.language))
    pool = list(dict.fromkeys([*common, *answers]))
    encoder = adapted(encoder, pool)
    candidates = encode(encoder, pool)

    def top_1(vectors: Vectors) -> float:
        best = nearest_two(pool, candidates, vectors)
        found = np.where(best[:, 0] == np.array(typos), best[:, -1], best[:, 0])
        has_vector = abs(vectors).sum(axis=1) > 0
        return float(np.mean((found == np.array(answers)) & has_vector))

    scores = {"top 1": top_1(encode(encoder, typos))}
    if are_sentences(texts):
        scores["top 1 in context"] = scores["top 1"]
        if read := getattr(encoder, "encode_words", None):
            in_context = [read(text.words).vectors[list(text.corrections)] for text in texts]
            scores["top 1 in context"] = top_1(np.concatenate(in_context))
    return scores
