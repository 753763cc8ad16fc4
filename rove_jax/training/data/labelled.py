"""Labelled texts, their noisy copies, and the batches that fine-tuning takes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.forward.network import WordStates
from rove_jax.serving.backend import Backend
from rove_jax.serving.repairs import Piece, Repairs
from rove_jax.serving.saved import SavedModel
from rove_jax.serving.word_cache import WordCaches
from rove_jax.text.codes import bounds_of, ranges
from rove_jax.text.noise import add_noise
from rove_jax.text.tokenize import tokenize

_NOISE_KINDS = ("edit", "typing")
_CLEAN_SHARE = 0.5
_DROPPED_WORDS = 0.2

_STEPS = 192  # words in a row
_BATCH_TEXTS, _BATCH_WORDS = 800, 12_000
_LONGEST_TEXT = 600  # characters; tuning reads no further, though the head does
_CLASSMATES = 10
_COUNTED_TEXTS = 50_000


class Labelled(NamedTuple):
    texts: np.ndarray  # object (texts,)
    labels: np.ndarray  # (texts,) class numbers

    def take(self, chosen: np.ndarray | slice) -> "Labelled":
        return Labelled(self.texts[chosen], self.labels[chosen])


class PackedTexts(NamedTuple):
    """Texts end to end, cut into rows. Its words point into a lexicon of this batch alone."""

    words: WordStates  # (steps, rows, ...)
    entries: np.ndarray  # int32 (some,): that small lexicon, as entries of the whole one
    passage: np.ndarray  # int32 (steps, rows): the text's number, from 1; 0 pads
    is_counted: np.ndarray  # bool (steps, rows): whether the word adds to its text's vector
    labels: np.ndarray  # int32 (texts,); -1 pads


def joined(*parts: Labelled) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def mistyped(data: Labelled, level: float, language: str, rng: np.random.Generator) -> Labelled:
    """A copy with an error in that share of the words."""
    texts, kinds = data.texts.copy(), rng.integers(len(_NOISE_KINDS), size=len(data.texts))
    for number, kind in enumerate(_NOISE_KINDS):
        if (chosen := kinds == number).any():
            seed = int(rng.integers(2**32))
            texts[chosen] = add_noise(texts[chosen], level, kind=kind, language=language, seed=seed)
    return Labelled(texts, data.labels)


class Packer:
    """Makes batches that have one shape as far as possible, so that a step compiles once.

    A word's readings do not depend on the weights that are tuned, so each word is read only once.
    """

    def __init__(self, model: SavedModel, texts: np.ndarray) -> None:
        """`texts` are (texts,) in random order, and like those that will be packed."""
        backend, repairs = Backend(model), Repairs(model)

        def repair(words: Sequence[str], states: WordStates) -> dict[int, list[Piece]]:
            return repairs(words, states.is_own, states.fit)

        self._model = model
        self._caches = WordCaches(backend.read_words, repair, backend.words_at_once)
        table, rows, counts = self._read(texts[:_COUNTED_TEXTS])
        likeliest = table.entries[rows, table.priors[rows].argmax(axis=1)]
        self.occurrences = np.bincount(likeliest, minlength=len(model.words))
        self._texts = min(len(texts), _BATCH_TEXTS, int(_BATCH_WORDS / counts.mean()) + 1)
        self._room = {"rows": _with_spare(self._texts * counts.mean() / _STEPS, 4), "entries": 0}

    def in_order(self, data: Labelled) -> list[PackedTexts]:
        starts = range(0, len(data.texts), self._texts)
        return [self._pack(data.take(slice(start, start + self._texts))) for start in starts]

    def at_random(
        self, data: Labelled, noise: float, rng: np.random.Generator
    ) -> Iterator[PackedTexts]:
        """Endless batches, with new noise in each."""
        sizes = np.bincount(data.labels)
        members = np.split(data.labels.argsort(kind="stable"), sizes.cumsum()[:-1])
        while True:
            # A text learns only from others of its class, so a batch cannot hold very many classes.
            order = rng.permutation(len(sizes))
            enough = sizes[order].cumsum().searchsorted(self._texts) + 1
            count = max(enough, self._texts // _CLASSMATES, 2)
            pool = np.concatenate([members[label] for label in order[:count]])
            chosen = rng.choice(pool, min(self._texts, len(pool)), replace=False)
            clean, noisy = map(data.take, np.split(chosen, [int(_CLEAN_SHARE * len(chosen))]))
            noisy = noisy._replace(texts=_cut(noisy.texts))
            batch = self._pack(joined(clean, mistyped(noisy, noise, self._model.language, rng)))
            yield batch._replace(is_counted=rng.random(batch.passage.shape) >= _DROPPED_WORDS)

    def _read(self, texts: np.ndarray) -> tuple[WordStates, np.ndarray, np.ndarray]:
        """A table of words, the (words,) rows of it that make up the texts, and (texts,) counts."""
        words, counts = tokenize(list(_cut(texts)), self._model.rules)
        # A full stop stands in for a text without words, whose vector would have no direction.
        found = self._caches.look_up([*words, "."])
        counts = found.counts(counts)
        sizes = np.maximum(counts, 1)
        starts = np.where(counts > 0, bounds_of(counts)[:-1], len(found.rows) - 1)
        return found.table, found.rows[ranges(starts, sizes)], sizes

    def _pack(self, data: Labelled) -> PackedTexts:
        table, rows, counts = self._read(data.texts)
        size = _STEPS * self._room_for("rows", len(rows) / _STEPS, 4)

        def in_rows(x: np.ndarray) -> np.ndarray:
            return np.pad(x, (0, size - len(x))).reshape(-1, _STEPS).T

        distinct, places = np.unique(in_rows(rows), return_inverse=True)
        entries, renumbered = np.unique(table.entries[distinct], return_inverse=True)
        words = WordStates(*(column[distinct][places] for column in table))
        passage = in_rows(np.arange(1, len(counts) + 1, dtype=np.int32).repeat(counts))
        return PackedTexts(
            words._replace(entries=renumbered.astype(np.int32)[places]),
            np.pad(entries, (0, self._room_for("entries", len(entries), 1024) - len(entries))),
            passage,
            passage > 0,
            np.pad(data.labels, (0, self._texts - len(counts)), constant_values=-1).astype("int32"),
        )

    def _room_for(self, axis: str, needed: float, unit: int) -> int:
        if needed > self._room[axis]:
            self._room[axis] = _with_spare(needed, unit)
        return self._room[axis]


def _with_spare(size: float, unit: int) -> int:
    return math.ceil(1.1 * size / unit) * unit


def _cut(texts: np.ndarray) -> np.ndarray:
    return np.array([text[:_LONGEST_TEXT] for text in texts], object)
