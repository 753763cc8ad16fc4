"""The classifiers that are fitted on a system's frozen vectors.

Logistic regression keeps its default penalty and gets scaled inputs: scaling by s is the same as
C = s² or alpha = 1 / s², and scikit-learn 1.10 changed from the first name to the second.
"""

from typing import Any

import numpy as np
import scipy.sparse
import scipy.special
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from rove_jax.evaluation.vectors import Vectors
from rove_jax.serving.neighbors import unit
from rove_jax.training.heads import logistic_scaling

_SENTIMENT_SCALE = 0.1


def naive_bayes(vectors: Vectors, labels: np.ndarray) -> Any:
    return (BernoulliNB() if scipy.sparse.issparse(vectors) else GaussianNB()).fit(vectors, labels)


def linear_for_sentiment(vectors: Vectors, labels: np.ndarray) -> Any:
    """Strongly penalised, on features of equal variance."""
    if scipy.sparse.issparse(vectors):
        return _svm(vectors, labels)
    return _logistic(StandardScaler(), _SENTIMENT_SCALE).fit(vectors, labels)


def linear_for_classes(vectors: Vectors, labels: np.ndarray) -> Any:
    """On directions, centred and scaled so that every system's lie equally far from their mean."""
    if scipy.sparse.issparse(vectors):
        return _svm(vectors, labels)
    mean, scale = logistic_scaling(vectors)
    centring = FunctionTransformer(lambda rows: unit(rows) - mean)
    return _logistic(centring, scale).fit(vectors, labels)


def _logistic(preparation: Any, scale: float) -> Any:
    scaling = FunctionTransformer(lambda rows: scale * rows)
    return make_pipeline(preparation, scaling, LogisticRegression(max_iter=300))


def _svm(vectors: Vectors, labels: np.ndarray) -> Any:
    return LinearSVC(random_state=0).fit(vectors, labels)


def log_odds(classifier: Any, vectors: Vectors) -> np.ndarray:
    """(texts, classes). Probabilities would round to exactly 0 or 1, and tie."""
    if isinstance(classifier, GaussianNB | BernoulliNB):
        logits = classifier.predict_joint_log_proba(vectors)
    elif (logits := classifier.decision_function(vectors)).ndim == 1:
        logits = np.stack([np.zeros_like(logits), logits], axis=1)
    others = (np.delete(logits, k, axis=1) for k in range(logits.shape[1]))
    return logits - np.stack([scipy.special.logsumexp(rest, axis=1) for rest in others], axis=1)
