"""Interleaved timing, so that a machine whose speed drifts treats all contestants alike."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

Made = TypeVar("Made")


class Entry(NamedTuple):
    run: Callable[[], Any]  # returns only when its work is done
    amount: float  # the work in one run
    flops: float = 0  # the matrix products in one run


def seconds(run: Callable[[], Any]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


@functools.cache
def matrix_rate() -> float:
    """FLOP/s of large products, at the precision that RoVe trains in on this machine."""
    from rove_jax.model.products import product

    size = 2048 if jax.default_backend() == "cpu" else 8192
    x, multiply = jax.random.normal(jax.random.key(0), (size, size)), jax.jit(product)
    return 2 * size**3 / min(seconds(lambda: multiply(x, x).block_until_ready()) for _ in range(12))


def _measure(run: Callable[[], Any]) -> tuple[float, float]:
    """Seconds, and how far the process's resident bytes rose, which only Linux tells."""
    status, reset = Path("/proc/self/status"), Path("/proc/self/clear_refs")
    if not reset.exists():
        return seconds(run), float("nan")

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])

    reset.write_text("5")
    before = peak()
    return seconds(run), max(peak() - before, 0)


@contextlib.contextmanager
def _skipped_on_failure(name: str, among: Mapping[str, Any]) -> Iterator[None]:
    """The first contestant is the one under test, so its failure is never passed over."""
    try:
        yield
    except Exception as error:
        if name == next(iter(among)):
            raise
        reason = str(error).strip().partition("\n")[0][:120]
        print(f"  skipping {name}: {type(error).__name__}: {reason}")


def available(makers: Mapping[str, Callable[[], Made]]) -> dict[str, Made]:
    """What each maker gives, without the peers that fail."""
    made = {}
    for name, make in makers.items():
        with _skipped_on_failure(name, makers):
            made[name] = make()
    return made


def race(title: str, unit: str, entries: Mapping[str, Entry], rounds: int) -> None:
    """A race in which each contestant repeats the same work, after once to warm up."""
    warm = available({name: entry.run for name, entry in entries.items()})
    race_afresh(title, unit, lambda: {name: entries[name] for name in warm}, rounds)


def race_afresh(
    title: str, unit: str, next_round: Callable[[], Mapping[str, Entry]], rounds: int
) -> None:
    """Prints each rate, and how many times faster the first entry is: median (least to most)."""
    print(f"\n{title}")
    measured: dict[str, list[tuple[float, float]]] = {}
    for number in range(rounds):
        entries = next_round()
        for name, entry in entries.items():
            if len(measured.setdefault(name, [])) == number:  # It has not failed before.
                with _skipped_on_failure(name, entries):
                    taken, memory = _measure(entry.run)
                    measured[name].append((entry.amount / taken, memory))
    finished = {name: np.array(runs).T for name, runs in measured.items() if len(runs) == rounds}
    first = next(iter(finished))
    for name, (rates, peaks) in finished.items():
        entry, rate = entries[name], np.median(rates)
        line = f"  {name:<34}{rate:>13,.2f} {unit}/s  peak +{peaks.max() / 1e6:,.0f} MB"
        if entry.flops:
            line += f"  {entry.flops / entry.amount * rate / matrix_rate():.0%} of the matrix rate"
        if name != first:
            ratio = finished[first][0] / rates
            line += f"  first is {np.median(ratio):.2f}x ({ratio.min():.2f} to {ratio.max():.2f})"
        print(line, flush=True)
