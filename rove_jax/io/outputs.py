"""Which files a command may replace: those that it wrote, and that are still as it left them.

A file's content cannot tell, for a user's own .npy or GloVe file looks just like ours. So each
output's size and time are noted in the cache. Losing a note only makes --force necessary.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from rove_jax.errors import RoveError
from rove_jax.io.atomic import is_device, replacing
from rove_jax.io.cache import cache_folder, cache_key
from rove_jax.io.paths import PathName, as_path, is_remote


def check_output(
    path: PathName, inputs: Iterable[PathName | None] = (), *, command: str, force: bool = False
) -> None:
    """Refuses, before any work, an output that cannot be written or whose file would be a loss."""
    output = as_path(path)
    if output.is_dir():
        raise RoveError(f"The output {path} is a folder; name a file.")
    if not is_remote(path) and not output.parent.is_dir():
        raise RoveError(f"The folder {output.parent} does not exist.")
    if not output.exists() or is_device(path):
        return
    if any(source and _are_same(path, source) for source in inputs):
        raise RoveError(f"The output {path} is also the input; choose another name.")
    size, _ = state = _size_and_time(path)
    if size and not force and _noted(path, command) != repr(state):
        raise RoveError(
            f"{path} exists, and is not known as an unchanged output of rove {command}. Choose "
            "another name for the output, or give --force to replace it."
        )


def remember_output(path: PathName, *, command: str) -> None:
    """Notes a file that the command has just written, so that it may replace it next time."""
    with contextlib.suppress(OSError, RoveError), replacing(_note(path, command)) as note:
        note.write(repr(_size_and_time(path)).encode())


def _noted(path: PathName, command: str) -> str | None:
    try:
        return _note(path, command).read_text()
    except (OSError, RoveError):
        return None


def _note(path: PathName, command: str) -> Path:
    name = os.fspath(path) if is_remote(path) else os.path.realpath(path)
    return cache_folder("outputs") / cache_key(name, command)


def _size_and_time(path: PathName) -> tuple[int, int]:
    status = as_path(path).stat()
    if is_remote(path):
        return status.length, status.mtime
    return status.st_size, status.st_mtime_ns


def _are_same(output: PathName, source: PathName) -> bool:
    if is_remote(output):
        return os.fspath(output) == os.fspath(source)
    return os.path.exists(source) and os.path.samefile(output, source)
