"""Replacing a disguised or run-together word by the entries of the lexicon that it stands for."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.forward.lexicon import PLACEHOLDERS
from rove_jax.serving.saved import SavedModel
from rove_jax.serving.splits import Splitter
from rove_jax.text.codes import lengths_of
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

    def __call__(
        self, words: Sequence[str], is_own: np.ndarray, fit: np.ndarray
    ) -> dict[int, list[Piece]]:
        """The pieces that replace some of the words, by position. See `WordStates` for the rest."""
        positions = np.flatnonzero(~is_own.any(axis=-1) & (lengths_of(words) <= _LONGEST_WORD))
        if not len(positions):
            return {}
        unknown, fits = [words[position] for position in positions.tolist()], fit[positions, 0]
        # A split must be likelier than a typo, and than a word that is simply not in the lexicon.
        settings = self._model.config.reading
        bars = np.maximum(fits, -settings.unknown_cost - settings.letter_cost * lengths_of(unknown))
        bars[~self._splitter.may_split(unknown, bars)] = np.inf
        repairs = map(self._repair, unknown, fits.tolist(), bars.tolist())
        return {
            at: pieces for at, pieces in zip(positions.tolist(), repairs, strict=True) if pieces
        }

    @functools.cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._log_frequency, self._model.config.reading.split_cost)

    @functools.cached_property
    def _log_frequency(self) -> dict[str, float]:
        entries = slice(len(PLACEHOLDERS), None)
        logs = self._log_frequencies[entries].tolist()
        return dict(zip(self._model.words[entries], logs, strict=True))

    @functools.cached_property
    def _accented(self) -> dict[str, str]:
        """The commonest entry with accents for each plain key."""
        words = (word for word in reversed(self._model.words) if not word.isascii())
        return {key: word for word in words if (key := plain_key(word)) != word}

    def _repair(self, word: str, fit: float, bar: float) -> list[Piece]:
        others = respellings(word, self._model.rules)
        if entries := list(filter(None, map(self._entry, (word, *others)))):
            return [Piece(max(entries, key=self._log_frequency.__getitem__), 0, len(word))]
        if not word.isalpha():
            spans = fallback_pieces(word)
            return [Piece(word[a:b], a, b) for a, b in spans] if len(spans) > 1 else []
        if bar < np.inf and (spans := self._splitter.split(word, bar)):
            return [Piece(word[a:b], a, b) for a, b in spans]
        # The spellings of a name outside the lexicon meet in its plainest: münchen and muenchen.
        plain = _without_accents(word) if word.strip(self._model.alphabet) else word
        if others and fit < -self._model.config.reading.poor_fit:
            plain = next((other for other in others if set(other) <= set(word)), plain)
        return [Piece(plain, 0, len(word))] if plain != word else []

    def _entry(self, word: str) -> str | None:
        if word in self._log_frequency:
            return word
        key = _without_accents(word)
        return key if key in self._log_frequency else self._accented.get(key)


def _without_accents(word: str) -> str:
    """A short word keeps them, and so does one with stacked marks: those are often tones."""
    return plain_key(word) if len(word) > 3 and word.isalpha() else word
