"""Calling one function in several processes. Nothing here imports JAX, so they start quickly."""

import contextlib
import functools
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import joblib
import loky
from threadpoolctl import threadpool_limits

from rove_jax.errors import RoveError
from rove_jax.io.allocator import keep_freed_memory

Map = Callable[[Iterable[tuple[Any, ...]]], list[Any]]
"""Gives a function's result for each tuple of arguments. Several threads may call it at once."""


@contextlib.contextmanager
def mapping(function: Callable[..., Any], workers: int) -> Iterator[Map]:
    """One worker is this process. More need a `function` that pickles, and share its arrays."""
    if workers == 1:
        yield one_by_one(function)
        return
    with tempfile.TemporaryDirectory(prefix="rove-") as folder:
        file = Path(folder, "function")
        joblib.dump(function, file)
        # A fork would copy JAX's locks, and the standard library's spawn would run the user's
        # script again. loky starts a bare interpreter.
        with loky.ProcessPoolExecutor(
            workers, initializer=_serve, initargs=(os.getpid(), folder)
        ) as pool:
            try:
                yield lambda calls: list(pool.map(functools.partial(_call, file), calls))
            except loky.BrokenProcessPool as error:
                raise RoveError(
                    "A process that makes the input has died, perhaps for lack of memory. The same "
                    "command resumes, and train.workers sets how many there are."
                ) from error


def one_by_one(function: Callable[..., Any]) -> Map:
    """It pickles if `function` does."""
    return functools.partial(_each, function)


def _each(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
    return [function(*arguments) for arguments in calls]


def _serve(parent: int, folder: str) -> None:
    keep_freed_memory()
    # Terminals and schedulers signal every process, and the parent needs input until it has saved.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()


def _end_with(parent: int, folder: str) -> None:
    """A parent that is killed can neither stop its workers nor remove their file."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


@functools.cache
def _loaded(file: Path) -> Callable[..., Any]:
    function = joblib.load(file, mmap_mode="r")
    threadpool_limits(1, "blas")
    return function


def _call(file: Path, arguments: tuple[Any, ...]) -> Any:
    return _loaded(file)(*arguments)
