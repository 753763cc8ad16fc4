"""Starting work before its result is needed, so that neither the host nor the device waits."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(items: Iterable[Item], depth: int = 2) -> Iterator[Item]:
    """Draws `depth` items beyond the one it yields. Drawing is what dispatches work to a device."""
    pending: collections.deque[Item] = collections.deque()
    for item in items:
        pending.append(item)
        if len(pending) > depth:
            yield pending.popleft()
    yield from pending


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
        futures = (pool.submit(function, item) for item in itertools.chain(first, items))
        yield from (future.result() for future in ahead(futures, depth))
