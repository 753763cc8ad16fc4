"""Interleaved timing, so that a machine whose speed drifts treats all contestants alike."""

import functools
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from rove_jax.model.products import product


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
    """FLOP/s of large products, at the precision that RoVe uses on this machine."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    x, multiply = jax.random.normal(jax.random.key(0), (size, size)), jax.jit(product)
    return 2 * size**3 / min(seconds(lambda: multiply(x, x).block_until_ready()) for _ in range(12))


def _extra_memory(run: Callable[[], Any]) -> float:
    """How far the process's resident bytes rose during a run. Only Linux tells."""
    status, reset = Path("/proc/self/status"), Path("/proc/self/clear_refs")
    if not reset.exists():
        run()
        return float("nan")

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])

    reset.write_text("5")
    before = peak()
    run()
    return peak() - before


def available(makers: Mapping[str, Callable[[], Entry]]) -> dict[str, Entry]:
    entries = {}
    for name, make in makers.items():
        try:
            entries[name] = make()
        except (ImportError, OSError) as error:
            print(f"  skipping {name}: {str(error).splitlines()[0][:80]}")
    return entries


def race(title: str, unit: str, entries: Mapping[str, Entry], rounds: int) -> None:
    """Prints each rate, and how many times faster the first entry is: median (least to most)."""
    print(f"\n{title}")
    memory = {name: _extra_memory(entry.run) for name, entry in entries.items()}  # Warms up too.
    rates = np.array(
        [[e.amount / seconds(e.run) for e in entries.values()] for _ in range(rounds)]
    ).T
    for (name, entry), rate in zip(entries.items(), rates, strict=True):
        line = f"  {name:<34}{np.median(rate):>13,.2f} {unit}/s  peak +{memory[name] / 1e6:,.0f} MB"
        if entry.flops:
            share = entry.flops / entry.amount * np.median(rate) / matrix_rate()
            line += f"  {share:.0%} of the matrix rate"
        if name != next(iter(entries)):
            ratio = rates[0] / rate
            line += f"  first is {np.median(ratio):.2f}x ({ratio.min():.2f} to {ratio.max():.2f})"
        print(line, flush=True)
