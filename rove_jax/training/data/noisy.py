"""Training noise on words that are already tokenised, keeping track of where each came from."""

import numpy as np

from rove_jax.config import Config
from rove_jax.text import languages
from rove_jax.text.codes import SPACE
from rove_jax.text.noise import Typist, corrupt

LONGEST_WORD = 40
"""Training cuts longer words."""

_RANDOM_SLIPS = 0.3  # The share of slips that are any edit at all, not a likely one.
_SECOND_ERROR = 0.25  # How much less likely than the first


class Noise:
    def __init__(self, config: Config, alphabet: str) -> None:
        self._language, self._settings = config.language, config.noise
        self._letters = languages.letters(config.language, alphabet)

    def __call__(
        self, codes: np.ndarray, lengths: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Noisy codes with spaces between words, and the number of the word that each came from.

        `codes` holds words of (words,) `lengths` end to end, in passages of (passages,) `sizes`.
        """
        codes = np.insert(codes, np.cumsum(lengths), SPACE)
        owner = np.arange(len(lengths)).repeat(lengths + 1)
        passage = np.arange(len(sizes)).repeat(sizes)[owner]
        levels = [(kind, level[passage]) for kind, level in self._levels(sizes, rng)]
        between_passages = np.cumsum(lengths + 1)[np.cumsum(sizes) - 1] - 1
        for _, level in levels:
            level[between_passages] = 0
        codes, origin = corrupt(codes, levels, Typist(self._language, self._letters, rng))
        # A letter inserted after a space starts the next word, so the space counts with that word.
        owner = np.append(owner[1:], owner[-1])
        return codes, owner[origin]

    def lone_words(
        self, codes: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The codes and lengths of one noisy word for each clean one. A length may be 0."""
        codes, owner = self(codes, lengths, np.ones_like(lengths), rng)
        is_visible = codes != SPACE
        return codes[is_visible], np.bincount(owner[is_visible], minlength=len(lengths))

    def _levels(self, sizes: np.ndarray, rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
        """Each kind of noise with its (passages,) levels. Some passages stay clean."""
        noise = self._settings
        kind, strength, bare = rng.random((3, len(sizes)), np.float32)
        is_typed, is_garbled = kind < noise.typing, kind >= 1 - noise.character
        rate = is_typed * np.where(sizes == 1, 1, strength * noise.typing_level)
        slips = 1 - noise.spelling
        shares = [noise.spelling, slips * (1 - _RANDOM_SLIPS), slips * _RANDOM_SLIPS]
        levels = [np.zeros_like(rate) for _ in shares]
        for weight in (1, _SECOND_ERROR):
            drawn = rng.choice(len(shares), len(sizes), p=shares)
            for number, share in enumerate(shares):
                levels[number] += weight * rate * np.where(sizes == 1, drawn == number, share)
        return [
            ("spelling", levels[0]),
            ("diacritics", (bare < noise.diacritics).astype(np.float32)),
            ("typing", levels[1]),
            ("edit", levels[2]),
            ("character", is_garbled * strength * noise.character_level),
        ]
