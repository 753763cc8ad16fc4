"""Fitting a classifier's head on fixed vectors, and judging it on held-out ones.

Labels are class numbers from 0, and every class occurs among those that a head is fitted on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
from sklearn.linear_model import LogisticRegression

from rove_jax.serving.classifier import Head, kernel
from rove_jax.serving.neighbors import unit

NARROWNESS = 2.0
"""The kernel of two directions is exp(NARROWNESS * (cosine - 1))."""

MOST_CENTRES = 4096

# The best of 2, 4, 8 and 16 on a fifth held out of BANKING77's training split.
_LOGISTIC_SPREAD = 4
_JITTER = 1e-3  # Keeps the kernel of equal centres positive definite in float32.
_ROWS_AT_ONCE = 4096


class Verdict(NamedTuple):
    """How a head did on held-out texts."""

    error: float  # the Brier score, which varies less by chance than accuracy does
    accuracy: float
    sharpness: float  # the factor that calibrates its logits


def logistic_scaling(vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """The (dim,) mean and the factor that put unit vectors equally far out, for any model."""
    directions = unit(vectors)
    spread = float(np.sqrt(directions.var(axis=0).sum()))
    return directions.mean(axis=0), _LOGISTIC_SPREAD / (spread or 1)


def linear_head(vectors: np.ndarray, labels: np.ndarray) -> Head:
    """Logistic regression on (texts, dim) vectors, as `rove eval` fits it."""
    mean, scale = logistic_scaling(vectors)
    fitted = LogisticRegression(max_iter=300).fit(scale * (unit(vectors) - mean), labels)
    slopes, bias = scale * fitted.coef_.T, fitted.intercept_
    if len(bias) == 1:  # Two classes get one logit, the second's.
        slopes, bias = slopes * [0, 1], bias * [0, 1]
    slopes, bias = slopes.astype(np.float32), bias.astype(np.float32)
    return Head(mean, vectors[:0], slopes[:0], slopes, bias)


def kernel_heads(
    vectors: np.ndarray, labels: np.ndarray, classes: int, ridges: Sequence[float]
) -> list[Head]:
    """Kernel ridge regression of the (texts,) one-hot labels, for each penalty.

    The first `MOST_CENTRES` of the (texts, dim) vectors are the centres. All count in the fit, in
    time that is linear in their number (Nyström's method).
    """
    mean = unit(vectors).mean(axis=0)
    directions = unit(unit(vectors) - mean)
    centres, peak = NARROWNESS * directions[:MOST_CENTRES], np.exp(NARROWNESS, dtype=np.float32)
    shares = (np.bincount(labels, minlength=classes) / len(labels)).astype(np.float32)
    root = _cholesky(kernel(directions[:MOST_CENTRES], centres) / peak, _JITTER)
    gram = np.zeros_like(root)
    moments = np.zeros((len(centres), classes), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        values = kernel(directions[part], centres).T / peak
        features = scipy.linalg.solve_triangular(root, values, lower=True, overwrite_b=True)
        gram += features @ features.T
        moments += features @ ((labels[part, None] == np.arange(classes)) - shares)

    def head(ridge: float) -> Head:
        # The floor keeps the penalty above the rounding in the sums of very many texts.
        factor = _cholesky(gram, max(ridge, 1e-6 * len(vectors)))
        solved = scipy.linalg.cho_solve((factor, True), moments)
        weights = scipy.linalg.solve_triangular(root, solved, lower=True, trans="T") / peak
        return Head(mean, centres, weights, np.zeros((len(mean), classes), np.float32), shares)

    return [head(ridge) for ridge in ridges]


def judge(head: Head, vectors: np.ndarray, labels: np.ndarray) -> Verdict:
    """On (texts, dim) vectors that the head was not fitted on."""
    logits = head.logits(vectors).astype(np.float64)
    is_right = labels[:, None] == np.arange(logits.shape[1])
    # As in Platt's scaling: a few texts without a mistake are no ground for certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.where(is_right, 1 - doubt, doubt / (logits.shape[1] - 1))

    def log_loss(log_sharpness: float) -> float:
        return -np.vdot(targets, scipy.special.log_softmax(logits * np.exp(log_sharpness), axis=1))

    best = scipy.optimize.minimize_scalar(log_loss, bounds=(-3, 4), options={"xatol": 0.01})
    sharpness = float(np.exp(best.x))
    errors = scipy.special.softmax(logits * sharpness, axis=1) - is_right
    accuracy = float(np.mean(logits.argmax(axis=1) == labels))
    return Verdict(float(np.sum(errors**2) / len(labels)), accuracy, sharpness)


def sharpened(head: Head, factor: float) -> Head:
    return Head(head.mean, head.centres, *(factor * x for x in head[2:]))


def _cholesky(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """The lower factor of a symmetric (size, size) matrix with `ridge` added to its diagonal."""
    matrix = matrix.copy()
    matrix[np.diag_indices_from(matrix)] += ridge
    return scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True)
