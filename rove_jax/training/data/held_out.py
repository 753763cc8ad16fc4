"""Scores on text that a stage never sees. They fall to chance if a model collapses."""

import numpy as np

from rove_jax.serving.embedder import Embedder, Neighbors
from rove_jax.text.noise import add_noise


def held_out_scores(model: Embedder, passages: list[list[str]]) -> dict[str, float]:
    """`typos`: the share of mistyped words nearest to their own word (chance is near 0).
    `topic`: how often half a passage is nearer its other half than another's (chance is 0.5).
    """
    if len(passages) < 2:
        return {}

    def cosines(first: list[str], second: list[str]) -> np.ndarray:
        left, right = (model.encode(t, normalize=True, progress=False) for t in (first, second))
        return left @ right.T

    words = sorted({word for passage in passages for word in passage})
    typos = cosines(add_noise(words, 1.0, kind="typing", language=model.language), words)
    topic = cosines(
        [" ".join(passage[: len(passage) // 2]) for passage in passages],
        [" ".join(passage[len(passage) // 2 :]) for passage in passages],
    )
    wins = np.sign(np.diag(topic)[:, None] - topic).sum() / (len(topic) * (len(topic) - 1))
    return {
        "typos": float(np.mean(typos.argmax(axis=1) == np.arange(len(words)))),
        "topic": float(0.5 + wins / 2),
    }


def example_corrections(model: Embedder, count: int = 6) -> dict[str, Neighbors]:
    """Some of the model's common long words, each with a typing error, and what they find."""
    words = [word for word in model.words if len(word) >= 8][: 5 * count : 5] or model.words[:count]
    typos = add_noise(words, 1.0, kind="typing", language=model.language)
    return dict(zip(typos, model.most_similar(typos, topn=3), strict=True))
