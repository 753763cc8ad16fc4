"""How each task turns an encoder's vectors into scores."""

import difflib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import scipy.special
import scipy.stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rove_jax.errors import RoveError
from rove_jax.evaluation.data import FOLDS, Dataset
from rove_jax.serving.neighbors import Candidates, cosine
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import is_plain_word, tokenize

COMMON_WORDS = 20_000
"""A misspelling looks for its word among this many common words and all the corrections."""


class Encoder(Protocol):
    """All that a system needs in order to be scored.

    One that reads context may also have `encode_words(tokens)`, as `Embedder` does.
    """

    def encode(self, texts: list[str], /) -> np.ndarray:
        """(texts, dim) vectors."""


Scores = dict[str, float]
Scorer = Callable[[list[str]], Scores]
"""Scores one version, clean or noisy, of `texts_of(data)`."""


def texts_of(data: Dataset) -> list[str]:
    return data.first if data.task == "sentiment" else data.first + data.second


def _vectors(encoder: Encoder, texts: list[str]) -> np.ndarray:
    vectors = np.asarray(encoder.encode(texts), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise RoveError(
            f"{type(encoder).__name__}.encode must return one finite vector for each of "
            f"{len(texts)} texts, but gave an array of shape {vectors.shape}."
        )
    return vectors


def pair_scorer(encoder: Encoder, data: Dataset) -> Scorer:
    def score(texts: list[str]) -> Scores:
        cosines = cosine(*np.split(_vectors(encoder, texts), 2))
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


def _log_odds(classifier: Any, vectors: np.ndarray) -> np.ndarray:
    """(texts, classes). Probabilities would round to exactly 0 or 1, and tie."""
    if isinstance(classifier, GaussianNB):
        logits = classifier.predict_joint_log_proba(vectors)
    elif (logits := classifier.decision_function(vectors)).ndim == 1:
        logits = np.stack([np.zeros_like(logits), logits], axis=1)
    others = (np.delete(logits, k, axis=1) for k in range(logits.shape[1]))
    return logits - np.stack([scipy.special.logsumexp(rest, axis=1) for rest in others], axis=1)


def sentiment_scorer(encoder: Encoder, data: Dataset) -> Scorer:
    """Classifiers are fitted on clean text only, and never on the rows that they score."""
    train = data.train or data
    clean = _vectors(encoder, train.first)
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    folds = [(slice(None), slice(None))] if data.train else list(splitter.split(clean, data.labels))
    kinds = {
        "naive Bayes AUC": GaussianNB,
        "logistic AUC": lambda: make_pipeline(
            StandardScaler(), LogisticRegression(C=0.01, max_iter=300)
        ),
    }
    fitted = {
        metric: [kind().fit(clean[seen], train.labels[seen]) for seen, _ in folds]
        for metric, kind in kinds.items()
    }
    is_class = data.labels[:, None] == np.unique(data.labels)

    def score(texts: list[str]) -> Scores:
        vectors = _vectors(encoder, texts)
        # Naive Bayes divides by zero if every text has the same vector; that scores 0.5.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return {
                metric: np.mean(
                    [
                        roc_auc_score(
                            is_class[held], np.nan_to_num(_log_odds(classifier, vectors[held]))
                        )
                        for classifier, (_, held) in zip(classifiers, folds, strict=True)
                    ]
                ).item()
                for metric, classifiers in fitted.items()
            }

    return score


def find_typos(data: Dataset) -> Iterator[tuple[list[str], dict[int, str]]]:
    """The words of each text that has typos, and the correction at each typo's position.

    A typo is one word of letters that was replaced by another; merges and splits are not scored.
    """
    typed, meant = (
        tokenize(texts, text_rules(data.language)).by_text() for texts in (data.first, data.second)
    )
    for words, right in zip(typed, meant, strict=True):
        plain, right = (
            [i for i, w in enumerate(words) if is_plain_word(w)],
            list(filter(is_plain_word, right)),
        )
        matcher = difflib.SequenceMatcher(None, [words[i] for i in plain], right)
        corrections = {
            plain[start + k]: right[other + k]
            for kind, start, end, other, other_end in matcher.get_opcodes()
            if kind == "replace" and end - start == other_end - other
            for k in range(end - start)
        }
        if corrections:
            yield words, corrections


def typo_scores(encoder: Encoder, data: Dataset, common_words: Sequence[str]) -> Scores:
    """How often the nearest word to a typo, other than the typo itself, is its correction."""
    texts = list(find_typos(data))
    if not texts:
        raise RoveError(f"{data.name} has no word that differs from its correction.")
    typos = [words[at] for words, corrections in texts for at in corrections]
    answers = np.array([word for _, corrections in texts for word in corrections.values()])
    pool = list(dict.fromkeys([*common_words[:COMMON_WORDS], *answers.tolist()]))
    candidates = Candidates(pool, _vectors(encoder, pool))

    def top_1(vectors: np.ndarray) -> float:
        best = np.array(pool)[candidates.nearest(vectors, 2)[1]]
        found = np.where(best[:, 0] == np.array(typos), best[:, -1], best[:, 0])
        return float(np.mean((found == answers) & vectors.any(axis=1)))

    scores = {"top 1": top_1(_vectors(encoder, typos))}
    if np.median([len(words) for words, _ in texts]) > 1:
        scores["top 1 in context"] = scores["top 1"]
        if read := getattr(encoder, "encode_words", None):
            in_context = [read(words).vectors[list(corrections)] for words, corrections in texts]
            scores["top 1 in context"] = top_1(np.concatenate(in_context))
    return scores
