"""Starting work before its result is needed, so that neither the host nor the device waits."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# With more, NumPy's small calls mostly wait for Python's lock.
_THREADS = min(os.cpu_count() or 1, 4)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, depth: int
) -> Iterator[Result]:
    """`map` in background threads, `depth` items ahead. `items` is read by the calling thread."""
    items = iter(items)
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: collections.deque[Future[Result]] = collections.deque()
        for item in itertools.chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a `fork` copies no threads.

    They outlive a call because a new thread gets a new heap, whose pages are slow to touch.
    """
    return ThreadPoolExecutor(_THREADS - 1, "rove")


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The caller works too, and waits for no helper that is busy elsewhere."""
    pending = collections.deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        while True:
            try:
                number, item = pending.popleft()
            except IndexError:
                return
            results[number] = function(item)

    helping = [_helpers(os.getpid()).submit(work) for _ in range(min(len(pending), _THREADS) - 1)]
    try:
        work()
    finally:
        pending.clear()
        for helper in helping:
            if not helper.cancel():
                helper.result()
    return [results[number] for number in range(len(results))]


def in_threads(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Does the work for every item."""
    map_in_threads(work, items)


def even_parts(items: Sequence[Item], most: int, least: int) -> list[Sequence[Item]]:
    """Parts of `least` to `most` items and then the rest, as many for each thread if possible."""
    count = -(-len(items) // (most * _THREADS)) * _THREADS
    size = min(max(-(-len(items) // max(count, 1)), least), most)
    return [items[start : start + size] for start in range(0, len(items), size)]
