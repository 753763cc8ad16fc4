"""The two systems that show how much of a model's score is learning."""

import dataclasses
import functools

import jax
import numpy as np

from rove_jax.evaluation.word_means import MeanOfWords
from rove_jax.model.bme import bme
from rove_jax.model.network import initial_params
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.inference import map_words


def raw_bme(model: Embedder) -> MeanOfWords:
    """The papers' input with no network: three letters at each end and the bag of letters."""
    alphabet = model.saved.alphabet
    counts = jax.jit(functools.partial(bme, letters=len(alphabet), n_begin=3, n_end=3))
    return MeanOfWords(lambda words: map_words(counts, words, alphabet), model.language)


def untrained(model: Embedder) -> Embedder:
    """The same network with the random weights that its training started from."""
    seed = model.saved.training.get("config", {}).get("seed", 0)
    params = initial_params(model.saved.config, len(model.saved.alphabet), seed)
    return Embedder(dataclasses.replace(model.saved, params=jax.tree.map(np.asarray, params)))
