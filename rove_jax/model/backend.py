"""Serving through JAX, in a few fixed shapes."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from rove_jax.config import ModelConfig
from rove_jax.forward.network import WordStates, read_block
from rove_jax.forward.spelling import Spellings
from rove_jax.model.network import assemble
from rove_jax.serving.backend import Backend
from rove_jax.serving.packing import CHARACTERS_A_WORD, round_up, spellings_of
from rove_jax.serving.saved import SavedModel

_FEW_WORDS = 256


@functools.partial(jax.jit, static_argnums=(0, 1))
def _read_words(config: ModelConfig, letters: int, weights: Any, words: Spellings) -> WordStates:
    network = assemble(config, letters, *weights).forward()
    return network.read_words(network.spell(words))


@functools.partial(jax.jit, static_argnums=(0, 1, 5))
def _read_block(
    config: ModelConfig,
    letters: int,
    weights: Any,
    words: WordStates,
    is_word: jax.Array,
    pooled: bool,
) -> tuple[jax.Array, jax.Array]:
    return read_block(assemble(config, letters, *weights).forward(), words, is_word, pooled)


def _padded(x: np.ndarray, *sizes: int) -> np.ndarray:
    result = np.zeros((*sizes, *x.shape[len(sizes) :]), x.dtype)
    result[tuple(map(slice, x.shape))] = x
    return result


class JaxEncoderBackend(Backend):
    """Reads texts with JAX and words with NumPy, which on a CPU is far quicker at that.

    Products are in float32, so that the vectors are NumPy's within rounding.
    """

    def __init__(self, model: SavedModel) -> None:
        config = dataclasses.replace(model.config, precision="float32")
        super().__init__(model)
        self.takes_repeats = False
        self._network = config, len(model.alphabet), jax.device_put((model.params, model.lexicon))
        self._block_words = 4096 if jax.default_backend() == "cpu" else 65_536

    def rows_for(self, steps: int) -> int:
        return self._block_words // self._room(steps)

    def read_block(
        self, words: WordStates, is_word: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        steps, rows = is_word.shape
        shape = self._room(steps), 1 if rows == 1 else self.rows_for(steps)
        own = _padded(words.own, shape[1]) if pooled else _padded(words.own, *shape)
        rest = (None if x is None else _padded(x, *shape) for x in words[1:])
        found = _read_block(
            *self._network, WordStates(own, *rest), _padded(is_word, *shape), pooled
        )
        vectors, logits = map(np.asarray, found)
        return vectors[:rows] if pooled else vectors[:steps, :rows], logits[:steps, :rows]

    @staticmethod
    def _room(steps: int) -> int:
        return round_up(steps, 16)


class JaxBackend(JaxEncoderBackend):
    """Reads words with JAX too."""

    def __init__(self, model: SavedModel) -> None:
        super().__init__(model)
        self.words_at_once = 1024 if jax.default_backend() == "cpu" else 16_384

    def read_words(self, words: Sequence[str]) -> WordStates:
        characters, lengths = spellings_of(words, self._model.alphabet, self._model.config)
        size = _FEW_WORDS if len(words) <= _FEW_WORDS else self.words_at_once
        room = round_up(len(characters), size * CHARACTERS_A_WORD, factor=4)
        states = _read_words(
            *self._network, Spellings(_padded(characters, room), _padded(lengths, size))
        )
        return WordStates(*(np.asarray(x)[: len(words)] for x in states))
