"""Feeding the devices: input is made ahead, and one call from Python takes one step or several."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.io.overlap import map_ahead
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.workers import mapping

Step = Callable[[Any, Any, Any, jax.Array, jax.Array], tuple[Any, jax.Array]]
"""Of the state, the constants, a batch, the step's number and its rate; to the state and loss."""

MakeGroups = Callable[[Sequence[tuple[int, int]]], list[Any]]
"""A group of `group_rows(rows)` for each pair of a step and a group's number. Each is a pure
function of its pair, so a batch is the same for any number of hosts and workers, and on resuming.
"""

_GROUPS_A_CALL = 8
"""Made together, which spares the context stage a third of its work on each."""


class Work(NamedTuple):
    """What a stage does at each step."""

    step: Step
    constants: Any
    rate: Callable[[int], float]  # the learning rate of a step
    rows: int
    make_groups: MakeGroups
    suits_workers: bool = False  # `make_groups` is slow, and pickles without JAX


def dispatches(steps: range, size: int, every: int) -> Iterator[range]:
    """The steps in parts, which end at each multiple of `size` and of `every`."""
    start = steps.start
    while start < steps.stop:
        stop = min(steps.stop, *(start - start % unit + unit for unit in (size, every)))
        yield range(start, stop)
        start = stop


def as_calls(places: Iterable[tuple[int, int]]) -> Iterator[tuple[Any, ...]]:
    """The arguments of each call of `make_groups`."""
    return ((some,) for some in _chunks(places, _GROUPS_A_CALL))


class Dispatcher:
    """Takes up to `size` steps a call, with input from this many `workers`."""

    def __init__(self, work: Work, devices: Devices, size: int = 1, workers: int = 1) -> None:
        self._work, self._devices, self._size, self._workers = work, devices, size, workers
        self._constants = devices.replicate(work.constants)
        self.program = jax.jit(self._take, donate_argnums=0, out_shardings=devices.everywhere)

    def batches(self, parts: Iterable[range]) -> Generator[tuple[range, Any], None, None]:
        """Each part with its batches, as (size, rows, ...) arrays on the devices."""
        rows, size = self._work.rows, self._size
        numbers = self._devices.own_groups(rows)
        together = math.ceil(_GROUPS_A_CALL / (size * len(numbers)))  # parts
        if self._workers > 1:  # Threads then mostly wait, and no worker should.
            calls = math.ceil(together * size * len(numbers) / _GROUPS_A_CALL)
            threads = 1 + math.ceil(2 * self._workers / calls)
        else:  # On a CPU, more would only take cores from the step.
            threads = 1 if jax.default_backend() == "cpu" else 4

        with mapping(self._work.make_groups, self._workers) as call:

            def make(parts: list[range]) -> list[tuple[range, Any]]:
                places = itertools.product(itertools.chain(*parts), numbers)
                made = itertools.chain(*call(as_calls(places)))
                return [(steps, joined(steps, made)) for steps in parts]

            def joined(steps: range, made: Iterator[Any]) -> Any:
                groups = list(itertools.islice(made, len(steps) * len(numbers)))
                unread = groups[: len(numbers)] * (size - len(steps))
                return self._devices.batches(groups + unread, rows)

            for ready in map_ahead(make, _chunks(parts, together), threads, threads + 1):
                yield from ready

    def update(self, state: Any, steps: range, batches: Any) -> tuple[Any, jax.Array]:
        """The state after these steps, and the loss of the last. The state given is used up."""
        rates = np.zeros(self._size, np.float32)
        rates[: len(steps)] = [self._work.rate(step) for step in steps]
        span = np.array([steps.start, len(steps)], np.int32)
        return self.program(state, self._constants, batches, span, rates)

    def _take(
        self, state: Any, constants: Any, batches: Any, span: jax.Array, rates: jax.Array
    ) -> tuple[Any, jax.Array]:
        def advance(i: Any, before: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
            batch = jax.tree.map(lambda x: x[i], batches)
            return self._work.step(before[0], constants, batch, span[0] + i, rates[i])

        start = state, jnp.zeros((), jnp.float32)
        if self._size == 1:
            return advance(0, start)
        # The count is an argument, so that a shorter part needs no program of its own.
        return jax.lax.fori_loop(0, span[1], advance, start)


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk
