"""The input of training's last stage, which the host makes while the devices take their steps."""

import contextlib
import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.text import sentences
from benchmarks.timing import Entry, race
from rove_jax.config import Config, override
from rove_jax.io.allocator import LARGEST_SCRATCH, keep_freed_memory
from rove_jax.serving.model_folder import read_model
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, write_corpus
from rove_jax.training.data.running_text import Sampler
from rove_jax.training.data.texts import Lessons, NoisySampler, Texts
from rove_jax.training.engine.dispatch import MakeGroups, as_calls
from rove_jax.training.engine.workers import Map, mapping, one_by_one

_ROWS = 128
_STEPS = 128  # in a round


def _make_round(call: Map, starts: Iterator[int]) -> None:
    call(as_calls((step, 0) for step in itertools.islice(starts, _STEPS)))


def _race_workers(title: str, sampler: Callable[[], MakeGroups], rounds: int) -> None:
    """The warm-up starts the workers, and each round has noise of its own."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))  # As in training
        entries = {}
        for workers in (2, 1):
            call = stack.enter_context(mapping(sampler(), workers))
            run = functools.partial(_make_round, call, itertools.count())
            entries[f"train.workers={workers}"] = Entry(run, _STEPS * _ROWS * BLOCK_WORDS)
        race(title, "words", entries, rounds)


def host_input(rounds: int) -> None:
    keep_freed_memory(LARGEST_SCRATCH)  # As in training
    model, lines = read_model("en"), sentences(100_000)
    config, texts = override(Config(), {"train.batch_rows": _ROWS}), Texts(lines, model.rules)
    targets = np.ones((len(texts), model.params["meanings"].shape[1]), np.float16)
    lessons = Lessons(texts, targets, np.arange(len(texts)))
    _race_workers(
        "Input of the context stage: noise, look-ups and packing",
        lambda: NoisySampler(lessons, model, _ROWS, 1, config).groups,
        rounds,
    )
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(lines, model.rules, Path(folder), "sentences")
        window = Sampler(Corpus(Path(folder), []), model.alphabet, _ROWS, config)
        _race_workers(
            "Input of the window stage, with noise", lambda: one_by_one(window.group), rounds
        )
