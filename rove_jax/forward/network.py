"""What every configuration of the network has in common, and the one without a lexicon."""

from collections.abc import Callable
from typing import NamedTuple

from rove_jax.config import ModelConfig
from rove_jax.forward.operations import Array, Operations, Params
from rove_jax.forward.spelling import Spellings, Spelt, spell

# The papers' network scales longer words down to this many letters' worth of input.
_FULL_LENGTH = 20
# Word-path outputs start small, and move at a pace that suits vectors of about unit length.
_OUTPUT_SCALE = 0.05
# Junk unlike any word can come out far longer than a word, and swamp its text.
_LONGEST_VECTOR = 1.2

RunEncoder = Callable[[str, Array, Array], Array]
"""Runs the encoder of that name on (steps, rows, width), given (steps, rows) passage numbers."""


class Batch(NamedTuple):
    """Rows of words, in arrays of a fixed shape."""

    spellings: Spellings  # (rows, characters) and (rows, steps)
    passage: Array  # int32 (rows, steps): context stays within a run of one number; 0 pads


class WordStates(NamedTuple):
    """All that depends on a word alone, so that serving computes it once for each word.

    A part that a configuration lacks has a last axis of 0.
    """

    own: Array  # (..., width): the share of the vector that context does not change
    encoder_input: Array  # (..., width)
    entries: Array  # int32 (..., readings)
    priors: Array  # (..., readings) logits
    is_own: Array  # bool (..., readings)
    kinship: Array  # (..., readings): what each lends of its meaning if the word is none of them
    fit: Array  # (..., 1): the log probability of the text's spelling under its best reading


class InContext(NamedTuple):
    """Words once their text is read. `Network.vectors` is linear in `weights` and `states`."""

    rows: Array  # int32 (..., readings) of the meanings
    weights: Array  # (..., readings)
    states: Array  # (..., width): the encoder's output
    logits: Array  # (..., readings)


class Network:
    """Spelling, word layers, an encoder and an output layer.

    With a word path, a word has a vector of its own, read from the word layers and straight from
    the input layer, and the encoder adds a correction. Without one, as in the papers, all goes
    through the encoder.
    """

    def __init__(
        self, ops: Operations, config: ModelConfig, letters: int, params: Params, run: RunEncoder
    ) -> None:
        self.ops, self.config, self.letters, self.params = ops, config, letters, params
        self._run = run

    def spell(self, spellings: Spellings) -> Spelt:
        return spell(self.ops, self.params, self.config, self.letters, spellings)

    def read_words(self, spelt: Spelt) -> WordStates:
        ops, params, config = self.ops, self.params, self.config
        if config.word_path:
            hidden = x = self._unit_variance(spelt.hidden)
        else:
            lengths = spelt.lengths.astype(spelt.hidden.dtype)[..., None]
            hidden = spelt.hidden * (_FULL_LENGTH / ops.xp.maximum(lengths, _FULL_LENGTH))
        for number in range(len(config.word_layers)):
            hidden = ops.xp.maximum(ops.dense(params["word_layers"][str(number)], hidden), 0) ** 2
        nothing = hidden[..., :0]
        if not config.word_path:
            return WordStates(nothing, hidden, *[nothing] * 5)
        both = ops.dense(params["linear_path"], x)
        if config.word_layers:
            both += ops.dense(params["word_output"], hidden)
        own, encoder_input = both[..., : config.dim] * _OUTPUT_SCALE, both[..., config.dim :]
        # The factor has no gradient, so that training can still shorten a capped vector.
        length = ops.xp.linalg.norm(ops.constant(own), axis=-1, keepdims=True)
        own *= _LONGEST_VECTOR / ops.xp.maximum(length, _LONGEST_VECTOR)
        return WordStates(own, self._unit_variance(encoder_input), *[nothing] * 5)

    def read_texts(self, words: WordStates, passage: Array) -> InContext:
        """From (steps, rows, ...) states, of which `own` is not needed. Passage 0 is padding.

        `encoder_input` may be `Repeats`.
        """
        nothing = words.priors
        states = self._run("encoder", words.encoder_input, passage) if self.has_output else nothing
        return InContext(nothing, nothing, states, nothing)

    def vectors(self, own: Array, read: InContext, count: Array) -> Array:
        """(..., dim) sums of vectors, from sums over (..., 1) `count` words each."""
        if not self.has_output:
            return own
        output = self.params["output"]
        context = self.ops.product(read.states, output["kernel"]) + count * output["bias"]
        return own + context * _OUTPUT_SCALE if self.config.word_path else context

    def word_vectors(self, own: Array, read: InContext, passage: Array) -> Array:
        """(steps, rows, dim), zero at padding."""
        is_word = (passage > 0)[..., None].astype(own.dtype)
        return self.vectors(own, read, is_word) * is_word

    def row_sums(self, own: Array, read: InContext, passage: Array) -> Array:
        """(rows, dim) sums of `word_vectors`, for far less work. `own` is summed already."""
        is_word = (passage > 0).astype(own.dtype)

        def side_by_side(x: Array) -> Array:
            return x.swapaxes(0, 1).reshape(x.shape[1], x.shape[0] * x.shape[2])

        summed = InContext(
            side_by_side(read.rows),
            side_by_side(read.weights * is_word[..., None]),
            self.ops.cleared(read.states, passage == 0).sum(axis=0),
            None,
        )
        return self.vectors(own, summed, is_word.sum(axis=0)[:, None])

    @property
    def has_output(self) -> bool:
        return "output" in self.params

    def _unit_variance(self, x: Array) -> Array:
        variance = self.ops.xp.sum(x**2, axis=-1, keepdims=True) / max(x.shape[-1], 1)
        return x / self.ops.xp.sqrt(variance + 1e-6)


def read_block(
    network: Network, words: WordStates, is_word: Array, pooled: bool
) -> tuple[Array, Array]:
    """Vectors and logits for (steps, rows, ...) words, where each row is one passage.

    If `pooled`, `words.own` is summed over the steps, and so are the vectors.
    """
    passage = is_word.astype("int32")
    read = network.read_texts(words, passage)
    finish = network.row_sums if pooled else network.word_vectors
    return finish(words.own, read, passage), read.logits
