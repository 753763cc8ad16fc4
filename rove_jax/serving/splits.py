"""Splitting a run of letters into the entries of a lexicon that most likely spell it."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rove_jax.text.codes import join

_FEW_WORDS = 100  # For so few, trying each is quicker than sifting.
_SPARE_BITS = 3  # The table of hashes is at least eight times the size of the lexicon.
_MULTIPLIER = np.uint32(0x9E3779B1)
_ROUNDING = 0.01


class Splitter:
    def __init__(self, log_frequency: Mapping[str, float], cost: float) -> None:
        """A split scores the sum of its entries' log frequencies, less `cost` for each cut."""
        self._log_frequency, self._cost = log_frequency, cost
        self._highest = max(log_frequency.values())
        self._bits = len(log_frequency).bit_length() + _SPARE_BITS

    def split(self, word: str, bar: float) -> list[tuple[int, int]]:
        """The start and end of each entry in the best split, if its score is above `bar`.

        >>> Splitter({"in": -4, "the": -3, "he": -5, "int": -9}, cost=3).split("inthe", bar=-12)
        [(0, 2), (2, 5)]
        """
        size, cost, look_up = len(word), self._cost, self._log_frequency.get
        # A part that is not the last must leave room for another, even the commonest word.
        inner_bar = bar + cost - self._highest
        best: dict[int, tuple[float, int]] = {0: (cost, 0)}  # by end: the score and the last start
        for start in range(size):
            if start in best:
                before = best[start][0] - cost
                has_room = before + self._highest > inner_bar
                for end in range(start + 1, size + 1) if has_room else (size,):
                    if share := look_up(word[start:end]):
                        rival = best[end][0] if end in best else bar if end == size else inner_bar
                        if before + share > rival:
                            best[end] = before + share, start
        spans, end = [], size if size in best else 0
        while end:
            spans.append((best[end][1], end))
            end = best[end][1]
        return spans[::-1]

    def may_split(self, words: Sequence[str], bars: np.ndarray) -> np.ndarray:
        """bool (words,): false for most words that have no split above their (words,) bars.

        It is `split` for all words at once, with hashes in place of strings. A collision can only
        raise a score, so no split is lost.
        """
        if len(words) < _FEW_WORDS:
            return np.ones(len(words), bool)
        best = np.zeros((1, len(words)), np.float32)  # (ends, words), with the next cut paid for
        scores = np.empty(len(words), np.float32)
        for live, hashes in _endings(words, self._bits, every_start=True):
            best = best[:, : len(live)]
            scores[live] = latest = (best + self._by_hash.take(hashes)).max(axis=0)
            best = np.concatenate([best, latest[None] - self._cost])
        return scores > bars - _ROUNDING

    @functools.cached_property
    def _by_hash(self) -> np.ndarray:
        """The highest log frequency among the entries that have each hash."""
        whole = np.empty(len(self._log_frequency), np.uint32)
        for live, hashes in _endings(list(self._log_frequency), self._bits, every_start=False):
            whole[live] = hashes[0]
        table = np.full(2**self._bits, -np.inf, np.float32)
        np.maximum.at(table, whole, np.fromiter(self._log_frequency.values(), np.float32))
        return table


def _endings(
    words: Sequence[str], bits: int, every_start: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each end in turn, the (some,) words that reach it, longest first, and their hashes.

    Those are (starts, some): of the letters from each start, or from the first alone, to that end.
    """
    codes, bounds = join(words)
    lengths = np.diff(bounds) - 1
    order = (-lengths).argsort(kind="stable")
    hashes = np.zeros((lengths.max() if every_start else 1, len(words)), np.uint32)
    for end in range(lengths.max()):
        live = order[: np.count_nonzero(lengths > end)]
        running = hashes[: end + 1, : len(live)]
        running += codes[bounds[live] + end].astype(np.uint32)
        running *= _MULTIPLIER
        yield live, running >> (32 - bits)
