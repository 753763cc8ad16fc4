"""Writing files and folders so that nothing half-made appears under its final name."""

import contextlib
import ctypes
import errno
import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from rove_jax.errors import RoveError
from rove_jax.io.paths import PathName, as_path, is_remote

_CURRENT_FOLDER = -100  # Linux's AT_FDCWD
_EXCHANGE = 2  # Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP

UNFINISHED = ".unfinished"
"""An empty object in a bucket's folder, for as long as that is being written or removed."""


@contextlib.contextmanager
def replacing(path: PathName) -> Iterator[IO[bytes]]:
    """A seekable binary file that takes the name `path` only once the block has ended well."""
    if is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    if is_remote(path):
        with tempfile.TemporaryDirectory(prefix="rove-") as name:
            with Path(name, "file").open("wb") as file:
                yield file
            as_path(path).upload(Path(name, "file"))
        return
    target = Path(path).resolve()  # A link stays, and what it points to is replaced.
    partial = _partial(target)
    try:
        with partial.open("wb") as file:
            _keep_permissions(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_folder(path: PathName) -> Iterator[Path]:
    """A new, empty, local folder, which takes the name `path` once the block has ended well.

    Whatever folder had the name is deleted, so the caller checks that it may be. Of several saves
    at once on a disk, the last to end wins. For a bucket, see `is_unfinished`.
    """
    target = as_path(path) if is_remote(path) else Path(path).resolve()
    if _is_file(target):
        raise RoveError(f"{path} is a file; name a folder.")
    if is_remote(path):
        with tempfile.TemporaryDirectory(prefix="rove-") as name:
            yield Path(name)
            _replace_by_uploading(Path(name), target)
        return
    partial = _partial(target)
    try:
        partial.mkdir(parents=True)
        _keep_permissions(target, partial)
        yield partial
        if not _exchange(partial, target):
            _replace_by_renaming(partial, target)
    finally:
        remove_folder(partial)  # After an exchange, this is the old folder.


def is_unfinished(folder: Any) -> bool:
    """Whether a save to a bucket was cut short here."""
    return (folder / UNFINISHED).exists()


def remove_folder(folder: Any) -> None:
    """A folder in a bucket goes one object at a time, so it is marked as unfinished first."""
    if not is_remote(folder):
        shutil.rmtree(folder, ignore_errors=True)
    elif folder.is_dir():
        _mark_and_empty(folder)
        folder.rmtree()


def remove_partial_folders(path: Path) -> None:
    """Deletes what killed writers left beside `path`. The caller knows that none is running."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        remove_folder(partial)


def is_device(path: PathName) -> bool:
    """Whether this is something like /dev/null or a named pipe, which is written in place."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_file(target: Any) -> bool:
    if is_remote(target):
        return target.exists() and not target.is_dir()
    try:  # One question, since another save can move the folder between two.
        return not stat.S_ISDIR(target.stat().st_mode)
    except FileNotFoundError:
        return False


def _partial(target: Path) -> Path:
    return target.parent / f".{target.name}.{os.urandom(4).hex()}.partial"


def _aside(target: Any) -> Any:
    """A visible name for the old folder, where it is found after a kill."""
    return target.parent / f"{target.name}.old-{os.urandom(4).hex()}"


def _keep_permissions(target: Path, partial: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.copymode(target, partial)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two names in one step. False if one is missing, or if the file system cannot."""
    system = ctypes.CDLL(None) if os.name == "posix" else None
    one, other = os.fsencode(first), os.fsencode(second)
    if renameat2 := getattr(system, "renameat2", None):
        return renameat2(_CURRENT_FOLDER, one, _CURRENT_FOLDER, other, _EXCHANGE) == 0
    if renamex_np := getattr(system, "renamex_np", None):
        return renamex_np(one, other, _EXCHANGE) == 0
    return False


def _replace_by_renaming(partial: Path, target: Path) -> None:
    aside = []
    try:
        while not _take_free_name(partial, target):
            aside.append(_aside(target))
            with contextlib.suppress(FileNotFoundError):  # Another save has just moved it.
                target.rename(aside[-1])
    except BaseException:
        if aside and aside[-1].exists():
            _take_free_name(aside[-1], target)
        raise
    for old in aside:
        remove_folder(old)


def _take_free_name(folder: Path, target: Path) -> bool:
    if target.exists():
        return False
    try:
        folder.rename(target)
    except OSError as error:
        if isinstance(error, FileExistsError) or error.errno == errno.ENOTEMPTY:
            return False  # Another save was quicker.
        raise
    return True


def _replace_by_uploading(folder: Path, target: Any) -> None:
    old = _aside(target)
    if target.exists() and not is_unfinished(target):
        target.copy_folder(old)
    _mark_and_empty(target)
    target.upload_folder(folder)
    (target / UNFINISHED).unlink()
    remove_folder(old)


def _mark_and_empty(folder: Any) -> None:
    (folder / UNFINISHED).write_bytes(b"")
    for entry in folder.iterdir():
        if entry.name != UNFINISHED:
            entry.rmtree()
