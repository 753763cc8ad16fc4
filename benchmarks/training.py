"""Whole training steps of the papers' 2 x 256 networks: input, loss, gradients and Adam."""

import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.text import sentences
from benchmarks.timing import Entry, available, race, seconds
from rove_jax.config import PAPER_RECIPE, Config, override
from rove_jax.model.network import Sizes, outline, params_of
from rove_jax.model.products import uses_bfloat16
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.rules import text_rules
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, write_corpus
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.dispatch import Dispatcher
from rove_jax.training.recipes.window import window_stage

_PEERS = {
    "bisru": ["bisru", "stacked_bilstm"],
    "stacked_bilstm": ["stacked_bilstm"],
    "cnn": ["cnn"],
}


def _config(encoder: str, rows: int) -> Config:
    return override(Config(), PAPER_RECIPE | {"model.encoder": encoder, "train.batch_rows": rows})


class _Trainer:
    """One compiled step, fed in either way."""

    def __init__(self, corpus: Corpus, encoder: str, rows: int, steps: int) -> None:
        config, devices = _config(encoder, rows), Devices(jax.devices()[:1])
        alphabet = choose_alphabet(corpus.vocabulary.character_counts(), config.model.alphabet_size)
        # The first state comes from NumPy, since initialising in JAX would compile more programs.
        rng = np.random.default_rng(0)
        params = jax.tree.map(
            lambda x: rng.standard_normal(x.shape, np.float32) / x.shape[0] ** 0.5,
            params_of(outline(config.model, Sizes(len(alphabet)))),
        )
        stage = window_stage(corpus, alphabet, params, config)
        self._dispatcher, shapes = (
            Dispatcher(stage.work, devices),
            jax.eval_shape(stage.initial_state),
        )
        zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        self._state = devices.replicate(zeros._replace(params=params))
        self._steps, self._starts = steps, itertools.count(0, steps)
        self._ready = list(self._fresh())
        self.words = steps * rows * BLOCK_WORDS
        self.flops = 6 * self.words * sum(x.size for x in jax.tree.leaves(params))

    def run(self, is_ready_made: bool) -> None:
        for steps, batches in self._ready if is_ready_made else self._fresh():
            self._state, loss = self._dispatcher.update(self._state, steps, batches)
        loss.block_until_ready()

    def _fresh(self) -> Iterator[tuple[range, Any]]:
        first = next(self._starts)
        return self._dispatcher.batches(range(i, i + 1) for i in range(first, first + self._steps))


def _theirs(encoder: str, autocast: bool, rows: int, steps: int) -> Entry:
    from benchmarks.torch_peer import trainer

    return Entry(trainer(_config(encoder, rows), autocast, steps), steps * rows * BLOCK_WORDS)


@functools.cache
def _at_best_batch(make: Callable[..., Entry], *arguments: Any) -> Entry:
    """On a CPU, each contestant gets its fastest batch size. An accelerator compiles only one."""
    if jax.default_backend() != "cpu":
        return make(*arguments, 1024, 16)
    entries = [make(*arguments, rows, 384 // rows) for rows in (8, 32, 64, 128)]
    # The first run compiles, and the heap may still grow in the second.
    return min(entries, key=lambda entry: min(seconds(entry.run) for _ in range(3)))


def training_steps(rounds: int, bisru_only: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(sentences(50_000), text_rules("en"), Path(folder), "sentences")
        trainer = functools.cache(functools.partial(_Trainer, Corpus(Path(folder), sources=[])))

        def ours(encoder: str, is_ready_made: bool, rows: int, steps: int) -> Entry:
            made = trainer(encoder, rows, steps)
            # Measuring the machine's matrix rate compiles programs of its own.
            flops = 0 if bisru_only else made.flops
            return Entry(functools.partial(made.run, is_ready_made), made.words, flops)

        for encoder, peers in ({"bisru": ["stacked_bilstm"]} if bisru_only else _PEERS).items():
            # PyTorch's batches are ready-made, so the ratios are to ours fed in that way.
            makers = {
                f"RoVe, {title}": functools.partial(_at_best_batch, ours, encoder, is_ready_made)
                for title, is_ready_made in [
                    ("ready-made batches", True),
                    ("input on the fly", False),
                ]
            }
            for name in peers:
                # The sru package has no bfloat16 kernel, and emulated bfloat16 is slower.
                autocast = name != "bisru" and uses_bfloat16("auto")
                title = f"PyTorch {name}" + (", bfloat16" if autocast else "")
                makers[title] = functools.partial(_at_best_batch, _theirs, name, autocast)
            race(f"Training step, {encoder}", "words", available(makers), rounds)
