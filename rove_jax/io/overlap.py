"""Starting work before its result is needed, so that neither the host nor the device waits."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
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


def in_threads(work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Does the work for every item. The threads end with the call, so none is lost to a `fork`."""
    for _ in map_ahead(work, items, _THREADS, depth=2 * _THREADS):
        pass
