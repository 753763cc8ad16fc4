"""The network's forward pass over any amount of text, in a few fixed shapes."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from rove_jax.config import ModelConfig
from rove_jax.model.bme import Spellings
from rove_jax.model.network import Params, WordStates, assemble, outline
from rove_jax.model.products import uses_bfloat16
from rove_jax.serving.overlap import ahead
from rove_jax.serving.packing import PASSAGE_WORDS, pack_passages, spell, word_blocks
from rove_jax.text.codes import bounds_of
from rove_jax.text.tokenize import Tokens, number_words

_MANY_ROWS = 16
_RUNS_A_ROW = 32  # Sentences usually fit, and then the output layer does an eighth of the work.
_KEPT_WORDS = 100_000  # 150 MB with the default network


@functools.partial(jax.jit, static_argnums=(0, 1))
def _read_words(config: ModelConfig, letters: int, params: Params, block: Spellings) -> WordStates:
    return assemble(config, letters, params).read_words(block)


@functools.partial(jax.jit, static_argnums=(0, 1, 3))
def _sum_contexts(
    config: ModelConfig, letters: int, params: Params, runs: int, x: jax.Array, marks: jax.Array
) -> jax.Array:
    """(runs, dim) sums of the encoder's share of the vectors.

    `x` is (rows, steps, width), and (2, rows, steps) `marks` hold each word's passage and run.
    """
    network, (passage, run) = assemble(config, letters, params), marks
    states, run = network.read_context(x, passage), jnp.where(passage > 0, run, runs)
    totals = jnp.zeros((runs, states.shape[-1])).at[run].add(states, mode="drop")
    sizes = jnp.zeros((runs, 1)).at[run].add(1, mode="drop")
    return network.project(totals / jnp.maximum(sizes, 1)) * sizes


def map_words(
    function: Callable[[Spellings], jax.Array], words: list[str], alphabet: str
) -> np.ndarray:
    """(words, width) from a function of one flat list of spelt words."""
    outputs = (
        (function(jax.tree.map(lambda rows: rows[0], block)), held)
        for block, held in word_blocks(*spell(words, alphabet))
    )
    return np.concatenate([np.asarray(x)[: held.stop - held.start] for x, held in outputs])


def sum_runs(vectors: np.ndarray, index: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(runs, dim) sums of vectors[index] between (runs + 1,) bounds, without gathering them."""
    ones = np.ones(len(index), np.float32)
    return scipy.sparse.csr_array((ones, index, bounds), (len(bounds) - 1, len(vectors))) @ vectors


class WordTable:
    """The states of the words in hand, and of the first ones met, which include the common ones.

    Passing one table along a stream of chunks saves reading those words again in each.
    """

    def __init__(self) -> None:
        self._numbers: collections.defaultdict[str, int] = collections.defaultdict()
        self.columns: list[np.ndarray] = []  # (at least words, width) for each of `WordStates`

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, words: list[str]) -> tuple[list[str], np.ndarray]:
        """The words that are new, which take the last rows, and the (words,) rows of all."""
        for _ in range(len(self) - _KEPT_WORDS):
            self._numbers.popitem()
        self._numbers.default_factory = itertools.count(len(self)).__next__
        return number_words(words, self._numbers)

    def write(self, start: int, states: list[np.ndarray]) -> None:
        self.columns = self.columns or [np.empty((len(self), s.shape[1]), s.dtype) for s in states]
        for column, state in zip(self.columns, states, strict=True):
            if len(column) < len(self):
                column.resize((len(self), state.shape[1]), refcheck=False)
            column[start : start + len(state)] = state


class Inference:
    """Runs one set of weights. It holds no state between calls, so threads may share it."""

    def __init__(self, config: ModelConfig, alphabet: str, params: Params) -> None:
        self._config, self._alphabet = config, alphabet
        self._has_context = outline(config, len(alphabet)).has_context
        if uses_bfloat16(config.precision):
            # Rounding the kernels once, not in each call, is most of the time for a short text.
            params = jax.tree.map_with_path(
                lambda path, x: x.astype(jnp.bfloat16) if path[-1].key == "kernel" else x, params
            )
        self._network = (config, len(alphabet), jax.device_put(params))

    def sums(self, tokens: Tokens, bounds: np.ndarray, table: WordTable) -> np.ndarray:
        """float32 (runs, dim): the sums of the word vectors between (runs + 1,) word bounds."""
        if not tokens.words:
            return np.zeros((len(bounds) - 1, self._config.dim), np.float32)
        index = self._add_words(tokens.words, table)
        vectors, encoder_inputs = table.columns
        if self._config.word_path:
            totals = sum_runs(vectors, index, bounds)
        else:
            totals = np.zeros((len(bounds) - 1, self._config.dim), np.float32)
        if self._has_context:
            owner = np.repeat(np.arange(len(totals)), np.diff(bounds))
            for runs, sums in ahead(self._contexts(encoder_inputs, index, owner, tokens.counts)):
                totals[runs] += np.asarray(sums)[: len(runs)]
        return totals

    def text_vectors(self, tokens: Tokens, table: WordTable | None = None) -> np.ndarray:
        """float32 (texts, dim) means; zero for a text with no words."""
        table = WordTable() if table is None else table
        totals = self.sums(tokens, bounds_of(tokens.counts), table)
        totals /= np.maximum(tokens.counts, 1).astype(np.float32)[:, None]
        return totals

    def word_vectors(self, tokens: Tokens) -> np.ndarray:
        """float32 (words, dim), each in the context of its text."""
        return self.sums(tokens, np.arange(len(tokens.words) + 1), WordTable())

    def _add_words(self, words: list[str], table: WordTable) -> np.ndarray:
        """The (words,) rows of the table, after reading the words that it lacks."""
        new, index = table.number(words)
        blocks, first = word_blocks(*spell(new, self._alphabet)), len(table) - len(new)
        for states, held in ahead((_read_words(*self._network, b), held) for b, held in blocks):
            size = held.stop - held.start
            table.write(first + held.start, [np.asarray(state)[0, :size] for state in states])
        return index

    def _contexts(
        self, encoder_inputs: np.ndarray, index: np.ndarray, owner: np.ndarray, counts: np.ndarray
    ) -> Iterator[tuple[np.ndarray, jax.Array]]:
        """For each block of rows: the runs that own its words, and their sums within it."""
        positions, numbers = pack_passages(counts)
        rows = 1 if len(index) <= PASSAGE_WORDS else _MANY_ROWS
        size = rows * PASSAGE_WORDS
        for offset in range(0, positions[-1] + 1, size):
            held = slice(*np.searchsorted(positions, [offset, offset + size]))
            runs, run = np.unique(owner[held], return_inverse=True)
            slots = np.zeros((3, size), np.int32)
            slots[:, positions[held] - offset] = index[held], numbers[held], run
            x = encoder_inputs.take(slots[0].reshape(rows, -1), axis=0)
            room = rows * _RUNS_A_ROW if len(runs) <= rows * _RUNS_A_ROW else size
            yield runs, _sum_contexts(*self._network, room, x, slots[1:].reshape(2, rows, -1))
