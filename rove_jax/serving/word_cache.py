"""Words that have been read, kept so that a text costs only a lookup for each of them."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rove_jax.io.overlap import even_parts, map_in_threads
from rove_jax.serving.repairs import Piece
from rove_jax.text.codes import bounds_of
from rove_jax.text.tokenize import number_words

_MOST_BYTES = 45_000_000
_BYTES_A_CHARACTER = 4
_FEW_WORDS = 512  # Fewer are not worth a thread.
_IDLE_CACHES = 4  # With more threads than this at once, some start from an empty cache.

Read = Callable[[Sequence[str]], Any]
"""Gives a named tuple of (words, ...) arrays."""

Repair = Callable[[Sequence[str], Any], dict[int, list[Piece]]]
"""Given words and what `Read` gave for them: the pieces that replace some, by position."""


class Pieces(NamedTuple):
    """A list of words once those that are disguised or run together have been replaced."""

    table: Any  # what `Read` gives, for these pieces among others
    rows: np.ndarray  # (pieces,) of the table
    replaced: dict[int, list[Piece]]  # by the word's position
    sizes: np.ndarray | None  # (words,) the pieces in each; None if all have one

    def counts(self, words: np.ndarray) -> np.ndarray:
        """The (texts,) numbers of pieces, from the numbers of words."""
        return words if self.sizes is None else np.diff(bounds_of(self.sizes)[bounds_of(words)])

    def spans(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's word and its (pieces, 2) start and end there, for words of these lengths."""
        owners = np.arange(len(lengths)).repeat(1 if self.sizes is None else self.sizes)
        spans = lengths[owners, None] * np.array([0, 1])
        if self.replaced:
            parts = [piece[1:] for pieces in self.replaced.values() for piece in pieces]
            spans[np.isin(owners, list(self.replaced))] = parts
        return owners, spans

    def words(self, given: Sequence[str]) -> list[str]:
        """The pieces as the network reads them."""
        parts = (
            [p.word for p in self.replaced.get(i, ())] or [word] for i, word in enumerate(given)
        )
        return list(itertools.chain.from_iterable(parts))


class WordCache:
    """For one thread at a time. Rows are only added, so a table once handed out stays true."""

    def __init__(self, read: Read, repair: Repair | None, most: int, least: int) -> None:
        self._read, self._repair, self._most, self._least = read, repair, most, least
        self._empty()

    def _empty(self) -> None:
        self._rows: collections.defaultdict[str, int] = collections.defaultdict(
            itertools.count().__next__
        )
        self._table: Any = None
        self._is_replaced = np.zeros(0, bool)
        self._replacements: dict[int, list[Piece]] = {}
        self._calls = np.zeros(0, np.int32)  # that each word has stood in
        self.bytes = 0

    def look_up(self, words: Sequence[str]) -> Pieces:
        """`words` is not empty."""
        if self.bytes > _MOST_BYTES:
            self._thin()
        rows = self._add(words)
        positions = np.flatnonzero(self._is_replaced[rows])
        if not len(positions):
            return Pieces(self._table, rows, {}, None)
        replacements = [self._replacements[row] for row in rows[positions].tolist()]
        sizes = np.ones(len(rows), np.int64)
        sizes[positions] = [len(pieces) for pieces in replacements]
        is_piece = self._is_replaced[rows].repeat(sizes)
        rows = rows.repeat(sizes)
        rows[is_piece] = self._add([piece.word for pieces in replacements for piece in pieces])
        return Pieces(
            self._table, rows, dict(zip(positions.tolist(), replacements, strict=True)), sizes
        )

    def _thin(self) -> None:
        """Starts a new table with the quarter of the words that the most calls have needed."""
        calls, words = self._calls[: len(self._rows)], list(self._rows)
        kept = (-calls).argsort(kind="stable")[: min(len(words) // 4, np.count_nonzero(calls > 1))]
        states = type(self._table)(*(column[kept] for column in self._table))
        found = np.flatnonzero(self._is_replaced[kept]).tolist()
        replaced = {at: self._replacements[kept[at]] for at in found}
        self._empty()
        if len(kept):
            new = number_words([words[row] for row in kept.tolist()], self._rows)[0]
            self._store(0, new, states, replaced)

    def _add(self, words: Sequence[str]) -> np.ndarray:
        """The (words,) rows, after reading the words that have none."""
        new, rows = number_words(words, self._rows)
        first = len(self._rows) - len(new)
        parts = even_parts(new, self._most, self._least)
        for part, states in zip(parts, map_in_threads(self._read, parts), strict=True):
            self._store(first, part, states, self._repair(part, states) if self._repair else {})
            first += len(part)
        self._calls[rows] += 1
        return rows

    def _store(
        self, first: int, words: Sequence[str], states: Any, replaced: dict[int, list[Piece]]
    ) -> None:
        if len(self._rows) > len(self._is_replaced):
            self._grow(first, states)
        for column, values in zip(self._table, states, strict=True):
            column[first : first + len(words)] = values
            self.bytes += values.nbytes
        self.bytes += _BYTES_A_CHARACTER * sum(map(len, words))
        for position, pieces in replaced.items():
            self._replacements[first + position] = pieces
            self._is_replaced[first + position] = True

    def _grow(self, used: int, states: Any) -> None:
        """Untouched rows take no memory, so there is room for a full cache at once."""
        size = len(self._rows) + max(
            _MOST_BYTES // sum(x[0].nbytes for x in states), len(self._rows)
        )
        table = type(states)(*(np.empty((size, *x.shape[1:]), x.dtype) for x in states))
        for new, old in zip(table, self._table or (), strict=False):
            new[:used] = old[:used]
        self._table = table
        self._is_replaced = np.pad(self._is_replaced, (0, size - len(self._is_replaced)))
        self._calls = np.pad(self._calls, (0, size - len(self._calls)))


class WordCaches:
    """Lends each caller a cache to itself. With no lock to inherit, it is safe across `fork`."""

    def __init__(
        self, read: Read, repair: Repair | None, most: int, least: int = _FEW_WORDS
    ) -> None:
        """New words are shared among threads, and each reads `least` to `most` at once."""
        self._settings = read, repair, most, least
        self._idle: collections.deque[WordCache] = collections.deque(maxlen=_IDLE_CACHES)

    def look_up(self, words: Sequence[str]) -> Pieces:
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = WordCache(*self._settings)
        pieces = cache.look_up(words)
        # One that failed half way is dropped, and so is one that a huge text has swollen.
        if cache.bytes < 2 * _MOST_BYTES:
            self._idle.append(cache)
        return pieces
