"""Scores on text that a stage never sees. They fall to chance if a model collapses."""

import functools
from collections.abc import Callable, Container
from typing import Any

import numpy as np
import scipy.sparse

from rove_jax.serving.embedder import Embedder, Neighbors
from rove_jax.serving.neighbors import unit
from rove_jax.text.noise import add_noise
from rove_jax.text.tokenize import tokenize
from rove_jax.training.data.teacher import SentenceTeacher

Encode = Callable[[list[str]], Any]
"""From texts to (texts, width) unit vectors, dense or sparse."""

_SYSTEMS = ("RoVe", "Character TF-IDF")
_TYPO_LEVEL = 0.3
_TITLES = {
    "typos": "Mistyped words that find their own word",
    "topic": "Half a text is nearer its other half (chance: 0.5)",
    "teacher": "Ranks pairs of texts as the teacher does (Spearman)",
    "teacher with typos": f"The same, with typos in {_TYPO_LEVEL:.0%} of the words",
}


def held_out_scores(model: Embedder, passages: list[list[str]]) -> dict[str, float]:
    """`typos`: the share of mistyped words nearest to their own word (chance is near 0).
    `topic`: how often half a passage is nearer its other half than another's (chance is 0.5).
    """
    return _own_scores(_encoder(model), passages, model.language) if len(passages) > 1 else {}


def beside_tfidf(
    model: Embedder, texts: list[str], teacher: SentenceTeacher | None
) -> dict[str, dict[str, float]]:
    """The scores of the model and of character TF-IDF, which a model has to beat to be of use."""
    from scipy.stats import spearmanr
    from sklearn.feature_extraction.text import TfidfVectorizer

    passages = list(filter(None, tokenize(texts, model.saved.rules).by_text()))
    if len(passages) < 3:
        return {}
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True).fit(texts)
    noisy = add_noise(texts, _TYPO_LEVEL, kind="edit", language=model.language)
    pairs = np.triu_indices(len(texts), 1)

    def scores(encode: Encode) -> dict[str, float]:
        found = _own_scores(encode, passages, model.language)
        if teacher:
            # What all texts share would hide their differences.
            vectors = teacher.vectors(texts).astype(np.float32)
            vectors = unit(vectors - vectors.mean(axis=0))
            wanted = (vectors @ vectors.T)[pairs]
            for name, given in [("teacher", texts), ("teacher with typos", noisy)]:
                found[name] = spearmanr(wanted, _cosines(encode, given, given)[pairs])[0]
        return {name: round(float(np.nan_to_num(score)), 3) for name, score in found.items()}

    return dict(zip(_SYSTEMS, map(scores, (_encoder(model), tfidf.transform)), strict=True))


def describe_scores(scores: dict[str, dict[str, float]]) -> str:
    """What `beside_tfidf` returned, as a table."""
    if not scores:
        return "The corpus is too small to hold out any text for scores."
    width = max(map(len, _TITLES.values()))
    lines = [f"{'On held-out text':<{width + 2}}    {'   '.join(scores)}"]
    for name, title in _TITLES.items():
        if name in scores[_SYSTEMS[0]]:
            cells = "".join(f"{found[name]:8.3f}" for found in scores.values())
            lines.append(f"  {title:<{width}} {cells}")
    return "\n".join(lines)


def example_corrections(
    model: Embedder, old: Container[str] = (), count: int = 6
) -> dict[str, Neighbors]:
    """Some common long words that are not `old`, each with a typing error, and what they find."""
    new = [word for word in model.words if word not in old] or model.words
    words = [word for word in new if len(word) >= 8][: 5 * count : 5] or new[:count]
    typos = add_noise(words, 1.0, kind="typing", language=model.language)
    return dict(zip(typos, model.most_similar(typos, topn=3), strict=True))


def _encoder(model: Embedder) -> Encode:
    return functools.partial(model.encode, normalize=True, progress=False)


def _cosines(encode: Encode, first: list[str], second: list[str]) -> np.ndarray:
    cosines = encode(first) @ encode(second).T
    return cosines.toarray() if scipy.sparse.issparse(cosines) else cosines


def _own_scores(encode: Encode, passages: list[list[str]], language: str) -> dict[str, float]:
    words = sorted({word for passage in passages for word in passage})
    typos = _cosines(encode, add_noise(words, 1.0, kind="typing", language=language), words)
    topic = _cosines(
        encode,
        [" ".join(passage[: len(passage) // 2]) for passage in passages],
        [" ".join(passage[len(passage) // 2 :]) for passage in passages],
    )
    wins = np.sign(np.diag(topic)[:, None] - topic).sum() / (len(topic) * (len(topic) - 1))
    return {
        "typos": float(np.mean(typos.argmax(axis=1) == np.arange(len(words)))),
        "topic": float(0.5 + wins / 2),
    }
