"""Writing files and folders so that nothing half-made appears under its final name."""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from rove_jax.errors import RoveError


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rove-jax"
    return Path(os.environ.get("ROVE_CACHE_DIR") or default).absolute()


def sha256(stream: IO[bytes]) -> str:
    with stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """A folder in the cache, filled by `build` the first time. Only its owner may read it."""
    from filelock import FileLock

    folder = cache_folder() / kind / key
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = folder.with_suffix(".partial")
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(mode=0o700)
                try:
                    build(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    return folder


def check_output(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuses, before any work, an output that cannot be written or that is one of the inputs."""
    path = Path(path)
    if path.is_dir():
        raise RoveError(f"The output {path} is a folder; name a file.")
    if not path.parent.is_dir():
        raise RoveError(f"The folder {path.parent} does not exist.")
    for source in inputs:
        if source and path.exists() and Path(source).exists() and path.samefile(source):
            raise RoveError(f"The output {path} is also the input; choose another name.")


@contextlib.contextmanager
def replacing(path: str | Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the name `path` only once the block has finished without error."""
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as device:
            yield device
        return
    path = Path(path).resolve()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
