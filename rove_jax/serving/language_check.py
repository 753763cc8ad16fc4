"""Warning, once, that a model is given text in another language."""

import warnings

from rove_jax.serving.saved import SavedModel


class LanguageCheck:
    def __init__(self, model: SavedModel) -> None:
        self._language = model.language
        self._without_alphabet = dict.fromkeys(map(ord, model.alphabet))
        self._has_warned = False

    def __call__(self, words: list[str]) -> None:
        if self._has_warned:
            return
        sample = "".join([word[:20] for word in words[:: len(words) // 200 + 1]])
        foreign = sum(map(str.isalpha, sample.translate(self._without_alphabet)))
        if foreign and 2 * foreign > sum(map(str.isalpha, sample)):
            self._has_warned = True
            warnings.warn(
                f"This text is mostly outside the alphabet of the {self._language!r} model, so its "
                "vectors reflect spelling only. Load or train a model for its language.",
                stacklevel=2,
            )
