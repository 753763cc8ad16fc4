"""Running a model's arithmetic with NumPy. `model/backend.py` does the same with JAX."""

from collections.abc import Sequence

import numpy as np

from rove_jax.errors import RoveError, needs_extra
from rove_jax.forward.network import Network, WordStates, read_block
from rove_jax.forward.operations import NUMPY
from rove_jax.forward.reading import LexiconNetwork
from rove_jax.forward.sru import sru_stack
from rove_jax.serving.packing import spellings_of
from rove_jax.serving.saved import SavedModel

_NUMPY_ENCODERS = ("bisru", "sru", "none")
# Smaller blocks fit the processor's cache better, but their threads wait more for Python's lock.
_BLOCK_WORDS = 8192


class Backend:
    words_at_once = 4096
    """The most that `read_words` is given."""

    def __init__(self, model: SavedModel) -> None:
        self.takes_repeats = model.config.encoder != "none"
        self._model, self.network = model, numpy_network(model)

    def rows_for(self, steps: int) -> int:
        """How many passages of this length `read_block` should be given."""
        return max(_BLOCK_WORDS // steps, 32)

    def read_words(self, words: Sequence[str]) -> WordStates:
        """(words, ...) states."""
        spellings = spellings_of(words, self._model.alphabet, self._model.config)
        return self.network.read_words(self.network.spell(spellings))

    def read_block(
        self, words: WordStates, is_word: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `forward.network.read_block`."""
        return read_block(self.network, words, is_word, pooled)


def numpy_network(model: SavedModel) -> Network:
    """It reads the words of any model, but the texts only of those in `_NUMPY_ENCODERS`."""
    config = model.config
    widths = {"encoder": config.encoder_width, "chooser": config.chooser_width}

    def run(name: str, x: np.ndarray, passage: np.ndarray) -> np.ndarray:
        return sru_stack(NUMPY, model.params.get(name, {}), x, passage, widths[name])

    parts = (NUMPY, config, len(model.alphabet), model.params, run)
    return LexiconNetwork(*parts, model.lexicon) if model.lexicon else Network(*parts)


def backend_class(model: SavedModel, name: str) -> type[Backend]:
    """The papers' LSTM and CNN encoders always run on JAX, though their words need not."""
    if name not in ("numpy", "jax"):
        raise RoveError(f"backend is numpy or jax, but got {name!r}.")
    if name == "numpy" and model.config.encoder in _NUMPY_ENCODERS:
        return Backend
    what = "The JAX back end" if name == "jax" else f"The encoder {model.config.encoder}"
    with needs_extra("train", what):
        from rove_jax.model.backend import JaxBackend, JaxEncoderBackend

    return JaxBackend if name == "jax" else JaxEncoderBackend
