"""Scores on text that training never sees. They fall to chance if a model collapses."""

import numpy as np

from rove_jax.serving.embedder import Embedder, Neighbors
from rove_jax.serving.inference import Inference
from rove_jax.serving.neighbors import unit
from rove_jax.text.noise import add_noise
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus


def held_out_scores(inference: Inference, corpus: Corpus, language: str) -> dict[str, float]:
    """`typos`: the share of mistyped words nearest to their own word (chance is near 0).
    `topic`: how often half a block is nearer its other half than another block's (chance is 0.5).
    """
    blocks, _ = corpus.held_out_blocks()
    if len(blocks) < 2:
        return {}

    def cosines(first: list[str], second: list[str]) -> np.ndarray:
        left, right = (
            unit(inference.text_vectors(tokenize(t, text_rules(language)))) for t in (first, second)
        )
        return left @ right.T

    words = corpus.vocabulary.words(np.unique(blocks))
    typos = cosines(add_noise(words, 1.0, kind="typing", language=language), words)
    halves = [
        " ".join(corpus.vocabulary.words(half)) for half in blocks.reshape(-1, BLOCK_WORDS // 2)
    ]
    topic = cosines(halves[::2], halves[1::2])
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
