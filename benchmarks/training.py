"""Whole training steps of the papers' 2 x 256 networks: input, loss, gradients and Adam."""

import functools
import itertools
import tempfile
from pathlib import Path
from typing import Any

import jax

from benchmarks.text import sentences
from benchmarks.timing import Entry, available, race, seconds
from rove_jax.cli.allocator import keep_freed_memory
from rove_jax.config import PAPER_RECIPE, Config, override
from rove_jax.model.network import initial_params
from rove_jax.model.products import uses_bfloat16
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, write_corpus
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.loop import prefetched
from rove_jax.training.pipeline import network_stage


def _config(encoder: str, rows: int) -> Config:
    return override(Config(), PAPER_RECIPE | {"model.encoder": encoder, "train.batch_rows": rows})


def _ours(corpus: Corpus, encoder: str, rows: int, steps: int) -> Entry:
    config, devices = _config(encoder, rows), Devices(jax.devices()[:1])
    alphabet = choose_alphabet(corpus.vocabulary.character_counts(), config.model.alphabet_size)
    params = initial_params(config.model, len(alphabet), 0)
    stage = network_stage(corpus, None, alphabet, params, config, devices)
    state, starts = devices.replicate(stage.initial_state()), itertools.count(0, steps)

    def run() -> None:
        nonlocal state
        first = next(starts)
        for step, batch in enumerate(prefetched(stage.batch, range(first, first + steps))):
            state, loss = stage.update(state, batch, step)
        loss.block_until_ready()

    words = steps * rows * BLOCK_WORDS
    return Entry(run, words, 6 * words * sum(x.size for x in jax.tree.leaves(params)))


def _theirs(encoder: str, autocast: bool, rows: int, steps: int) -> Entry:
    from benchmarks.torch_peer import trainer

    return Entry(trainer(_config(encoder, rows), autocast, steps), steps * rows * BLOCK_WORDS)


def _at_best_batch(make: Any) -> Entry:
    """Each contestant gets the batch size at which it is fastest."""
    is_cpu = jax.default_backend() == "cpu"
    sizes, total = ((8, 32, 128), 384) if is_cpu else ((256, 1024), 32_768)
    entries = [make(rows, total // rows) for rows in sizes]
    return min(entries, key=lambda entry: min(seconds(entry.run) for _ in range(2)))


def training_steps(rounds: int) -> None:
    keep_freed_memory()  # As in training; it helps PyTorch too.

    @functools.cache
    def best(make: Any, *arguments: Any) -> Entry:
        return _at_best_batch(functools.partial(make, *arguments))

    with tempfile.TemporaryDirectory() as folder:
        write_corpus(sentences(50_000), "en", Path(folder), "sentences")
        corpus = Corpus(Path(folder), [])
        for encoder, peers in {
            "bisru": ["bisru", "stacked_bilstm"],
            "stacked_bilstm": ["stacked_bilstm"],
            "cnn": ["cnn"],
        }.items():
            makers = {f"RoVe {encoder}": functools.partial(best, _ours, corpus, encoder)}
            for name in peers:
                # The sru package has no bfloat16 kernel, and emulated bfloat16 is slower.
                autocast = name != "bisru" and uses_bfloat16("auto")
                title = f"PyTorch {name}" + (", bfloat16" if autocast else "")
                makers[title] = functools.partial(best, _theirs, name, autocast)
            race(f"Training step, {encoder}", "words", available(makers), rounds)
