"""The two systems that show how much of a model's score is learning."""

import dataclasses
from collections.abc import Callable

import numpy as np

from rove_jax.evaluation.vectors import Encoder
from rove_jax.evaluation.word_means import MeanOfWords
from rove_jax.forward.operations import NUMPY
from rove_jax.forward.spelling import bme, locate
from rove_jax.model.network import Sizes, initial_params
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.packing import spellings_of


def raw_bme(model: Embedder) -> MeanOfWords:
    """The papers' input with no network: three letters at each end and the bag of letters."""
    alphabet = model.saved.alphabet

    def counts(words: list[str]) -> np.ndarray:
        spellings = spellings_of(words, alphabet, model.saved.config)
        places = locate(NUMPY, spellings)
        features = bme(NUMPY, spellings.characters, places, len(alphabet), n_begin=3, n_end=3)
        return NUMPY.to_dense(features)

    return MeanOfWords(counts, model.language)


def untrained(model: Embedder) -> Embedder:
    """The same network with random weights. A lexicon keeps its words and their frequencies."""
    saved = model.saved
    seed = saved.training.get("config", {}).get("seed", 0)
    params = initial_params(saved.config, Sizes.of(len(saved.alphabet), saved.params), seed)
    return Embedder(dataclasses.replace(saved, params=params))


CONTROLS: dict[str, Callable[[Embedder], Encoder]] = {"untrained": untrained, "raw BME": raw_bme}
