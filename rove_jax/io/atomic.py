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


@contextlib.contextmanager
def replacing(path: PathName) -> Iterator[IO[bytes]]:
    """A seekable binary file that takes the name `path` only once the block has ended well."""
    if is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    target = _target(path)
    partial = _partial(target)
    try:
        with _uploading(partial) if is_remote(path) else partial.open("wb") as file:
            _keep_permissions(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_folder(path: PathName) -> Iterator[Any]:
    """A new, empty folder beside `path`, which takes that name once the block has ended well.

    It is an absolute path of the kind that `as_path` gives. Whatever folder had the name is
    deleted, so the caller checks that it may be. Of several saves at once, the last to end wins.
    """
    target = _target(path)
    if _is_file(target):
        raise RoveError(f"{path} is a file; name a folder.")
    partial = _partial(target)
    try:
        partial.mkdir(parents=True)
        _keep_permissions(target, partial)
        yield partial
        if is_remote(path) or not _exchange(partial, target):
            _replace_by_renaming(partial, target)
    finally:
        _remove(partial)  # After an exchange, this is the old folder.


def remove_partial_folders(path: Path) -> None:
    """Deletes what killed writers left beside `path`. The caller knows that none is running."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        _remove(partial)


def is_device(path: PathName) -> bool:
    """Whether this is something like /dev/null or a named pipe, which is written in place."""
    return os.path.exists(path) and not os.path.isfile(path)


def _target(path: PathName) -> Any:
    """A link stays, and what it points to is replaced."""
    return as_path(path) if is_remote(path) else Path(path).resolve()


def _is_file(target: Any) -> bool:
    if is_remote(target):
        return target.exists() and not target.is_dir()
    try:  # One question, since another save can move the folder between two.
        return not stat.S_ISDIR(target.stat().st_mode)
    except FileNotFoundError:
        return False


def _partial(target: Any) -> Any:
    return target.parent / f".{target.name}.{os.urandom(4).hex()}.partial"


def _keep_permissions(target: Any, partial: Any) -> None:
    if not is_remote(target):
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, partial)


@contextlib.contextmanager
def _uploading(path: Any) -> Iterator[IO[bytes]]:
    """An upload cannot seek, so the bytes gather in a local file first."""
    with tempfile.TemporaryFile() as local:
        yield local
        local.seek(0)
        with path.open("wb") as remote:
            shutil.copyfileobj(local, remote)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two names in one step. False if one is missing, or if the file system cannot."""
    system = ctypes.CDLL(None) if os.name == "posix" else None
    one, other = os.fsencode(first), os.fsencode(second)
    if renameat2 := getattr(system, "renameat2", None):
        return renameat2(_CURRENT_FOLDER, one, _CURRENT_FOLDER, other, _EXCHANGE) == 0
    if renamex_np := getattr(system, "renamex_np", None):
        return renamex_np(one, other, _EXCHANGE) == 0
    return False


def _replace_by_renaming(partial: Any, target: Any) -> None:
    """The old folder steps aside under a visible name, where it is found after a kill."""
    aside = []
    try:
        while not _take_free_name(partial, target):
            aside.append(target.parent / f"{target.name}.old-{os.urandom(4).hex()}")
            with contextlib.suppress(FileNotFoundError):  # Another save has just moved it.
                target.rename(aside[-1])
    except BaseException:
        if aside and aside[-1].exists():
            _take_free_name(aside[-1], target)
        raise
    for old in aside:
        _remove(old)


def _take_free_name(folder: Any, target: Any) -> bool:
    if target.exists():
        return False
    try:
        folder.rename(target)
    except OSError as error:
        if isinstance(error, FileExistsError) or error.errno == errno.ENOTEMPTY:
            return False  # Another save was quicker.
        raise
    return True


def _remove(folder: Any) -> None:
    if is_remote(folder):
        folder.rmtree(missing_ok=True)
    else:
        shutil.rmtree(folder, ignore_errors=True)
