"""The network's forward pass over any amount of tokenised text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.forward import products
from rove_jax.forward.lexicon import PLACEHOLDERS
from rove_jax.forward.network import WordStates
from rove_jax.forward.operations import NUMPY, Repeats, distinct
from rove_jax.io.overlap import in_threads
from rove_jax.serving.backend import Backend
from rove_jax.serving.packing import Block, blocks, passage_lengths
from rove_jax.serving.repairs import Piece, Repairs
from rove_jax.serving.saved import SavedModel
from rove_jax.serving.word_cache import Pieces, WordCaches
from rove_jax.text.codes import bounds_of, lengths_of
from rove_jax.text.tokenize import Tokens

_FEW_WORDS = 256


class ReadWords(NamedTuple):
    owners: np.ndarray  # (pieces,) the position of the word that each is part of
    spans: np.ndarray  # (pieces, 2) start and end within that word
    vectors: np.ndarray  # float32 (pieces, dim)
    readings: list[str]


class Inference:
    """Runs one model. Threads may share it."""

    def __init__(self, model: SavedModel, backend: type[Backend]) -> None:
        self._model, self._backend = model, backend(model)
        repairs = Repairs(model) if model.index else None

        def repair(words: Sequence[str], states: WordStates) -> dict[int, list[Piece]]:
            return repairs(words, states.is_own, states.fit) if repairs else {}

        self._caches = WordCaches(self._backend.read_words, repair, self._backend.words_at_once)

    def pieces(self, tokens: Tokens) -> Tokens:
        """The words that the network reads, once disguised and run-together ones are mended."""
        if not tokens.words:
            return tokens
        found = self._caches.look_up(tokens.words)
        return Tokens(found.words(tokens.words), found.counts(tokens.counts))

    def text_vectors(self, tokens: Tokens) -> np.ndarray:
        """float32 (texts, dim) means; zero for a text with no words."""
        if not tokens.words:
            return np.zeros((len(tokens.counts), self._model.config.dim), np.float32)
        found = self._caches.look_up(tokens.words)
        return self._means(found, found.counts(tokens.counts))

    def read_words(self, tokens: Tokens) -> ReadWords:
        """Each piece in the context of its text."""
        if not tokens.words:
            vectors = np.zeros((0, self._model.config.dim), np.float32)
            return ReadWords(np.zeros(0, int), np.zeros((0, 2), int), vectors, [])
        found = self._caches.look_up(tokens.words)
        vectors = np.empty((len(found.rows), self._model.config.dim), np.float32)
        best = np.zeros(len(found.rows), np.int32)

        def read(block: Block) -> None:
            rows, is_word = found.rows[block.positions], block.is_word
            words = self._gather(found.table, rows, found.table.own.take(rows, axis=0))
            in_context, logits = self._backend.read_block(words, is_word, pooled=False)
            vectors[block.positions[is_word]] = in_context[is_word]
            if self._model.index:
                chosen = logits[is_word].argmax(axis=-1)
                best[block.positions[is_word]] = found.table.entries[rows[is_word], chosen]

        lengths = passage_lengths(found.counts(tokens.counts))[0]
        in_threads(read, blocks(lengths, self._backend.rows_for))
        owners, spans = found.spans(lengths_of(tokens.words))
        entries = self._model.words if self._model.index else PLACEHOLDERS
        readings = [entries[entry] for entry in best.tolist()]
        for piece in np.flatnonzero(best < len(PLACEHOLDERS)).tolist():
            readings[piece] = tokens.words[owners[piece]][slice(*spans[piece])]
        return ReadWords(owners, spans, vectors, readings)

    def _means(self, found: Pieces, counts: np.ndarray) -> np.ndarray:
        lengths, passages = passage_lengths(counts)
        sums = np.empty((len(lengths), self._model.config.dim), np.float32)

        def read(block: Block) -> None:
            rows, is_word = found.rows[block.positions], block.is_word
            own = NUMPY.weighted_lookup(found.table.own, rows.T, is_word.T.astype(np.float32))
            words = self._gather(found.table, rows, own)
            sums[block.passages] = self._backend.read_block(words, is_word, pooled=True)[0]

        in_threads(read, blocks(lengths, self._backend.rows_for))
        if (passages != 1).any():
            sums = sum_runs(sums, np.arange(len(sums)), bounds_of(passages))
        sums /= np.maximum(counts, 1).astype(np.float32)[:, None]
        return sums

    def _gather(self, table: WordStates, rows: np.ndarray, own: np.ndarray) -> WordStates:
        """The states of (steps, rows) words. In running text most repeat one another."""
        rest = (column.take(rows, axis=0) for column in table[2:-1])
        if self._backend.takes_repeats and rows.size > _FEW_WORDS:
            examples, kinds = distinct(rows)
            inputs = Repeats(table.encoder_input.take(rows.take(examples), axis=0), kinds)
        else:
            inputs = table.encoder_input.take(rows, axis=0)
        return WordStates._make([own, inputs, *rest, None])


def sum_runs(vectors: np.ndarray, index: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(runs, dim) sums of vectors[index] between (runs + 1,) bounds, without gathering them."""
    return products.sum_runs(vectors, index, np.ones(len(index), np.float32), bounds)
