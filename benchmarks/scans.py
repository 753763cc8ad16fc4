"""The three forms of the SRU's recurrence."""

import functools
from typing import Any

import jax
import numpy as np

from benchmarks.timing import seconds
from rove_jax.model.scan import METHODS, linear_recurrence


def _programs(method: str) -> list[Any]:
    forward = functools.partial(linear_recurrence, method=method)
    return [
        jax.jit(forward),
        jax.jit(lambda decay, drive: jax.vjp(forward, decay, drive)[1](drive)),
    ]


def scans(rounds: int) -> None:
    positions = 4096 if jax.default_backend() == "cpu" else 65_536
    print(f"\nScans over {positions:,} positions of width 256: ms forward / forward and backward")
    print("  steps" + "".join(f"{method:>18}" for method in METHODS))
    programs = [program for method in METHODS for program in _programs(method)]
    for steps in (16, 64, 256, 1024, 4096):
        inputs = list(jax.random.uniform(jax.random.key(0), (2, steps, positions // steps, 256)))

        def run(program: Any, inputs: list[jax.Array] = inputs) -> float:
            return seconds(lambda: jax.block_until_ready(program(*inputs)))

        times = np.median([list(map(run, programs)) for _ in range(4 * rounds)][1:], axis=0) * 1e3
        print(f"  {steps:>5}" + "".join(f"{a:>10.2f} /{b:>6.2f}" for a, b in times.reshape(-1, 2)))
