"""Replacing a disguised or run-together word by the entries of the lexicon that it stands for."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.forward.lexicon import PLACEHOLDERS
from rove_jax.serving.saved import SavedModel
from rove_jax.text.respelling import fallback_pieces, plain_key, respellings

_LONGEST_WORD = 64


class Piece(NamedTuple):
    word: str
    start: int  # in the word that it replaces
    end: int


class Repairs:
    def __init__(self, model: SavedModel) -> None:
        assert model.index is not None
        self._model, self._log_frequencies = model, model.index.log_frequency
        self._highest = float(self._log_frequencies[len(PLACEHOLDERS) :].max())

    def __call__(
        self, words: Sequence[str], is_own: np.ndarray, fit: np.ndarray
    ) -> dict[int, list[Piece]]:
        """The pieces that replace some of the words, by position. See `WordStates` for the rest."""
        unknown = np.flatnonzero(~is_own.any(axis=-1))
        return {
            position: pieces
            for position, score in zip(unknown.tolist(), fit[unknown, 0].tolist(), strict=True)
            if len(word := words[position]) <= _LONGEST_WORD
            and (pieces := self._repair(word, score))
        }

    @functools.cached_property
    def _log_frequency(self) -> dict[str, float]:
        return dict(zip(self._model.words, self._log_frequencies.tolist(), strict=True))

    @functools.cached_property
    def _accented(self) -> dict[str, str]:
        """The commonest entry with accents for each plain key."""
        words = (word for word in reversed(self._model.words) if not word.isascii())
        return {key: word for word in words if (key := plain_key(word)) != word}

    def _repair(self, word: str, fit: float) -> list[Piece]:
        others = respellings(word, self._model.rules)
        entries = [entry for entry in map(self._entry, (word, *others)) if entry]
        if entries:
            return [Piece(max(entries, key=self._log_frequency.__getitem__), 0, len(word))]
        if not word.isalpha():
            spans = fallback_pieces(word)
            return [Piece(word[a:b], a, b) for a, b in spans] if len(spans) > 1 else []
        # A split must be likelier than a typo, and than a word that is simply not in the lexicon.
        settings = self._model.config.reading
        as_unknown = -settings.unknown_cost - settings.letter_cost * len(word)
        if pieces := self._split(word, max(fit, as_unknown)):
            return pieces
        # The spellings of a name outside the lexicon meet in its plainest: münchen and muenchen.
        plain = _without_accents(word) if word.strip(self._model.alphabet) else word
        if fit < -settings.poor_fit:
            plain = next((other for other in others if set(other) <= set(word)), plain)
        return [Piece(plain, 0, len(word))] if plain != word else []

    def _entry(self, word: str) -> str | None:
        if word in self._log_frequency:
            return word
        key = _without_accents(word)
        return key if key in self._log_frequency else self._accented.get(key)

    def _split(self, word: str, bar: float) -> list[Piece]:
        """The likeliest entries that spell the word, if their log probability is above `bar`."""
        known, cost = self._log_frequency, self._model.config.reading.split_cost
        size, look_up = len(word), known.get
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
        pieces, end = [], len(word) if len(word) in best else 0
        while end:
            start = best[end][1]
            pieces.append(Piece(word[start:end], start, end))
            end = start
        return pieces[::-1]


def _without_accents(word: str) -> str:
    """A short word keeps them, and so does one with stacked marks: those are often tones."""
    return plain_key(word) if len(word) > 3 and word.isalpha() else word
