"""What a system must give in order to be scored, and cosines of its vectors, dense or sparse."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from rove_jax.errors import RoveError
from rove_jax.serving.neighbors import best_products, cosine, unit
from rove_jax.text.tokenize import number_words

Vectors = Any
"""(texts, dim) float32, as a NumPy array or a SciPy CSR array."""

NEAREST_TASKS = ("matching", "classification")

_QUERY_BLOCK = 256


class Encoder(Protocol):
    """All that a system needs in order to be scored.

    One that reads context may also have `encode_words(tokens)`, as `Embedder` does. One that learns
    from unlabelled text may have `adapted_to(texts)`, which returns the encoder to score.

    A system that compares strings has `nearest(queries, candidates)` in place of `encode`, and is
    scored on `NEAREST_TASKS` only.
    """

    def encode(self, texts: list[str], /) -> Vectors:
        """(texts, dim) vectors."""


def adapted(encoder: Encoder, clean_texts: list[str]) -> Encoder:
    return encoder.adapted_to(clean_texts) if hasattr(encoder, "adapted_to") else encoder


def encode(encoder: Encoder, texts: list[str]) -> Vectors:
    """Checked vectors. A text that comes several times is encoded once."""
    distinct, index = number_words(texts)
    vectors = encoder.encode(distinct)
    if scipy.sparse.issparse(vectors):
        vectors = scipy.sparse.csr_array(vectors, dtype=np.float32)
        values = vectors.data
    else:
        vectors = values = np.asarray(vectors, np.float32)
    if vectors.ndim != 2 or vectors.shape[0] != len(distinct) or not np.isfinite(values).all():
        raise RoveError(
            f"{type(encoder).__name__}.encode must return one finite vector for each of "
            f"{len(distinct)} texts, but gave an array of shape {vectors.shape}."
        )
    return vectors[index]


def pair_cosines(first: Vectors, second: Vectors) -> np.ndarray:
    """(texts,) cosines, row by row; 0 where either is zero."""
    if scipy.sparse.issparse(first):
        return (normalize(first) * normalize(second)).sum(axis=1)
    return cosine(first, second)


def nearest_two(items: Sequence[object], vectors: Vectors, queries: Vectors) -> np.ndarray:
    """The (queries, 2) items whose vectors have the highest cosines, nearest first."""
    if not scipy.sparse.issparse(vectors):
        has_vector = vectors.any(axis=1)
        return np.array(items)[has_vector][best_products(queries, unit(vectors[has_vector]), 2)[1]]
    columns, found = normalize(vectors).T.tocsr(), []
    for start in range(0, queries.shape[0], _QUERY_BLOCK):
        scores = (queries[start : start + _QUERY_BLOCK] @ columns).toarray()
        best = scores.argmax(axis=1)
        scores[np.arange(len(best)), best] = -np.inf
        found.append(np.stack([best, scores.argmax(axis=1)], axis=1))
    return np.array(items)[np.concatenate(found)]
