"""Fitting a classifier: choosing on held-out texts, and then learning from them all."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rove_jax.errors import needs_extra
from rove_jax.serving.classifier import Classifier, Head
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.matching.rows import ranks
from rove_jax.text.tokenize import number_words
from rove_jax.training import heads
from rove_jax.training.data.labelled import Labelled, Packer, joined, mistyped

_HELD_SHARE, _FEWEST_HELD, _MOST_HELD = 0.2, 20, 1000
_RIDGES = (0.1, 0.5, 2.5)  # Labels that texts predict well need the least.
_CHECKED_TEXTS = 2400  # A check of the tuning fits its head on so many.
_FIRST_CHECK = 20  # steps; each later check comes after twice as many
_FEWEST_STEPS = 40  # Before so many, a gain can be lost in the chance of a small held-out part.


class Settings(NamedTuple):
    noise: float
    max_steps: int
    seed: int
    log: Callable[[str], None]


def held_out_split(data: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on and the rows to hold out, of texts in random order.

    A class with three different texts gives some, as far as the limit allows. No text is on both
    sides, and every class stays among the first.
    """
    numbers = number_words([text.strip().casefold() for text in data.texts])[1]
    firsts = np.unique(numbers, return_index=True)[1]
    sizes = np.bincount(data.labels[firsts], minlength=data.labels.max() + 1)
    # Such a class has its only texts under other labels too, and needs them.
    is_needed = np.isin(numbers[firsts], numbers[sizes[data.labels] == 0])
    is_held = _earlier_alike(data.labels[firsts]) + 0.5 < _HELD_SHARE * sizes[data.labels[firsts]]
    held = firsts[is_held & ~is_needed]
    held = held[np.linspace(0, len(held) - 1, min(len(held), _MOST_HELD)).astype(int)]
    return np.flatnonzero(~np.isin(numbers, numbers[held])), held


def fit_classifier(
    model: Embedder, data: Labelled, hints: Labelled, settings: Settings
) -> tuple[Classifier, dict[str, Any]]:
    """The classifier, and a report of how it was chosen. `hints` are never held out."""
    rng = np.random.default_rng(settings.seed)
    data = data.take(rng.permutation(len(data.texts)))
    kept, held = held_out_split(data)
    frozen = model.encode(data.texts, progress=False)
    if len(held) < _FEWEST_HELD:
        settings.log("Too few texts to hold any out, so the head is linear and nothing is tuned.")
        head = heads.linear_head(frozen, data.labels)
        return Classifier(model, head), {"head": "linear", "steps": 0, "held_out": 0}

    run = _Run(model, joined(data, hints), data.take(held), settings, rng)
    most = joined(data.take(kept), hints)
    tuned, steps, ridge = run.tune_until_no_gain(most)
    verdicts = [run.judge(tuned, head) for head in run.kernel_heads(tuned, most, _RIDGES)]
    best = min(verdicts)
    linear = run.judge(model, heads.linear_head(frozen[kept], data.labels[kept]))
    settings.log(f"Held-out accuracy {best.accuracy:.3f}; a linear head has {linear.accuracy:.3f}.")
    report = {"held_out": len(held), "accuracy": best.accuracy, "linear_accuracy": linear.accuracy}
    if linear.error <= best.error:
        head = heads.sharpened(heads.linear_head(frozen, data.labels), linear.sharpness)
        report |= {"accuracy": linear.accuracy}
        return Classifier(model, head), {"head": "linear", "steps": 0, **report}

    # Where a small part was held out, it is enough that the head learns from it.
    if steps and len(held) > _HELD_SHARE / 2 * len(data.texts):
        tuned = run.tune_on_all(steps, ridge)
    (head,) = run.kernel_heads(tuned, joined(data, hints), [_RIDGES[verdicts.index(best)]])
    head = heads.sharpened(head, best.sharpness)
    return Classifier(tuned, head), {"head": "kernel", "steps": steps, **report}


class _Run:
    """What the attempts of one fit share."""

    def __init__(
        self,
        model: Embedder,
        data: Labelled,
        held: Labelled,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._data, self._settings, self._rng = model, data, settings, rng
        self._classes = int(data.labels.max()) + 1
        self._held = joined(held, self._mistyped(held))

    def judge(self, model: Embedder, head: Head) -> heads.Verdict:
        return heads.judge(head, model.encode(self._held.texts, progress=False), self._held.labels)

    def kernel_heads(self, model: Embedder, data: Labelled, ridges: Sequence[float]) -> list[Head]:
        """Fitted on the texts and on noisy copies. Each class gets its turn among the centres."""
        data = data.take(_earlier_alike(data.labels).argsort(kind="stable"))
        copies = 0 if not self._settings.noise else 2 if len(data.texts) < heads.MOST_CENTRES else 1
        texts, labels = joined(data, *(self._mistyped(data) for _ in range(copies)))
        vectors = model.encode(texts, progress=False)
        return heads.kernel_heads(
            vectors, labels, self._classes, [(1 + copies) * r for r in ridges]
        )

    def tune_until_no_gain(self, data: Labelled) -> tuple[Embedder, int, float]:
        """The model that did best on the held-out texts, its steps, and the loss's penalty."""
        if not (self._settings.max_steps and self._model.saved.index):
            return self._model, 0, 0
        with needs_extra("train", "Tuning the network (max_steps=0 does without)"):
            from rove_jax.training.recipes.fine_tuning import FineTuning, State

        self._packer = packer = Packer(self._model.saved, self._data.texts)
        self._tuning = tuning = FineTuning(self._model.saved, packer.occurrences, self._classes)
        some = data.take(slice(_CHECKED_TEXTS))
        fitted, held = packer.in_order(some), packer.in_order(self._held)

        def check(state: State, ridges: Sequence[float]) -> list[heads.Verdict]:
            vectors, unseen = tuning.vectors(state, fitted), tuning.vectors(state, held)
            found = heads.kernel_heads(vectors, some.labels, self._classes, ridges)
            return [heads.judge(head, unseen, self._held.labels) for head in found]

        best = state = tuning.start()
        (least, *_), ridge = min(zip(check(state, _RIDGES), _RIDGES, strict=True))
        self._settings.log(f"Step 0: held-out error {least:.4f}")
        batches, done = packer.at_random(data, self._settings.noise, self._rng), 0
        while done < self._settings.max_steps and (state is best or done < _FEWEST_STEPS):
            goal = min(max(2 * done, _FIRST_CHECK), self._settings.max_steps)
            state, done = tuning.advance(state, itertools.islice(batches, goal - done), ridge), goal
            error = check(state, [ridge])[0].error
            self._settings.log(f"Step {done}: held-out error {error:.4f}")
            if error < least:
                best, least = state, error
        steps = int(best.steps)
        model = Embedder(tuning.model(best), self._model.backend) if steps else self._model
        return model, steps, ridge

    def tune_on_all(self, steps: int, ridge: float) -> Embedder:
        batches = self._packer.at_random(self._data, self._settings.noise, self._rng)
        state = self._tuning.advance(self._tuning.start(), itertools.islice(batches, steps), ridge)
        return Embedder(self._tuning.model(state), self._model.backend)

    def _mistyped(self, data: Labelled) -> Labelled:
        return mistyped(data, self._settings.noise, self._model.language, self._rng)


def _earlier_alike(labels: np.ndarray) -> np.ndarray:
    """(texts,) how many earlier texts have the same label."""
    order = labels.argsort(kind="stable")
    return ranks(labels[order])[order.argsort()]
