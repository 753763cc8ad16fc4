"""Whole commands, each in a process of its own, from start to exit."""

import compileall
import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import rove_jax
from benchmarks.text import paragraphs, sentences
from benchmarks.timing import Entry, race, seconds
from rove_jax.cli.evaluate import TASKS
from rove_jax.text.batching import chunks
from rove_jax.training.data.corpus import Corpus

# A child starts from its parent's peak in `getrusage`, so each reports its own.
_PEAK = """
import atexit, re
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]))
"""
LARGE_FILES = (100_000, 1_000_000)  # lines
_ROVE = "import sys, rove_jax.cli; sys.exit(rove_jax.cli.main())"
_PREPARE = """
import pathlib, sys
from rove_jax.io.lines import read_passages
from rove_jax.text.rules import text_rules
from rove_jax.training.data.corpus import write_corpus
write_corpus(read_passages(sys.argv[1]), text_rules("en"), pathlib.Path(sys.argv[2]), "")
"""


def _run(program: str, *arguments: object) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _PEAK + program, *map(str, arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started, int(output.split()[-1]) * 1024 / 1e6


def _write(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def embed(rounds: int) -> None:
    compileall.compile_dir(Path(rove_jax.__file__).parent, quiet=1)  # As installing does.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def command(count: int) -> functools.partial[tuple[float, float]]:
            lines = _write(folder / f"{count}.txt", sentences(count))
            return functools.partial(_run, _ROVE, "embed", lines, "-o", folder / "out.npy")

        entries = {
            "import numpy": Entry(lambda: _run("import numpy"), 1),
            "rove embed": Entry(command(1), 1),
        }
        race("One line, from process start", "runs", entries, 2 * rounds)

        print("\nrove embed on a file, start-up included, against encode on the same lines")
        for count in LARGE_FILES:
            # Like the command, the model starts with no words cached. Half of its work comes before
            # the command and half after, in calls small enough for their vectors to fit in memory.
            model, texts = rove_jax.load("en"), sentences(count)
            in_memory = _encoding_seconds(model, texts[: count // 2])
            taken, peak = command(count)()
            in_memory += _encoding_seconds(model, texts[count // 2 :])
            print(
                f"  {count:>9,} lines: {count / taken:,.0f} lines/s, "
                f"{in_memory / taken:.0%} of encode's rate, peak {peak:,.0f} MB"
            )


def _encoding_seconds(model: rove_jax.Embedder, texts: list[str]) -> float:
    calls = (texts[start : start + 100_000] for start in range(0, len(texts), 100_000))
    return sum(seconds(functools.partial(model.encode, call)) for call in calls)


def _prepare(lines: Iterable[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        taken, peak = _run(_PREPARE, _write(Path(name, "text"), lines), name)
        corpus = Corpus(Path(name), sources=[])
        print(
            f"\nPreparing {len(corpus):,} words ({len(corpus.vocabulary):,} distinct), "
            f"start-up included: {taken:.1f} s, {len(corpus) / taken / 1e6:.1f}M words/s, "
            f"peak {peak:,.0f} MB"
        )


def prepare(rounds: int) -> None:
    _prepare(paragraphs())


def scale(rounds: int) -> None:
    """Ten copies of the corpus, each with typing errors of its own to bring new rare words."""
    parts = (part for _ in range(10) for part in chunks(paragraphs(), 1_000_000))
    noisy = (
        rove_jax.add_noise(part, 0.03, kind="typing", seed=seed) for seed, part in enumerate(parts)
    )
    _prepare(line for part in noisy for line in part)


def tasks(rounds: int) -> None:
    print("\nrove eval with the shipped English model (run it once before, to prepare the data)")
    for task in TASKS:
        small, large = (
            _run(_ROVE, "eval", "-m", "en", "--task", task, *data)[0]
            for data in (["--data=sample"], [])
        )
        print(f"  {task:<16}{small:5.1f} s on the sample, {large:5.1f} s on the public sets")
