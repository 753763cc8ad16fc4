"""Turning a trained model so that its coordinates are uncorrelated, the most varied first.

No cosine changes. Classifiers that read one coordinate at a time, as naive Bayes does, gain.
"""

import dataclasses

import numpy as np

from rove_jax.serving.inference import Inference
from rove_jax.serving.saved import SavedModel
from rove_jax.text.tokenize import Tokens

_WORDS = 20_000


def with_principal_axes(model: SavedModel) -> SavedModel:
    words, dim = list(model.word_counts)[:_WORDS], model.config.dim
    if len(words) < 2:
        return model
    inference = Inference(model.config, model.alphabet, model.params)
    vectors = inference.text_vectors(Tokens(words, np.ones(len(words), int)))
    weights = np.array([model.word_counts[word] for word in words]) ** 0.6
    axes = np.linalg.eigh(np.cov(vectors.T, aweights=weights, bias=True))[1][:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dim)])  # LAPACK leaves signs open.

    def turned(x: np.ndarray) -> np.ndarray:
        """Outputs past `dim` are the encoder's input, which stays as it is."""
        return np.concatenate([x[..., :dim] @ axes, x[..., dim:]], axis=-1, dtype=np.float32)

    layers = {
        name: {part: turned(x) for part, x in layer.items()}
        for name, layer in model.params.items()
        if name in ("linear_path", "word_output", "output")
    }
    return dataclasses.replace(model, params={**model.params, **layers})
