"""The folder of things that can be made again: corpora, downloads and teachers' vectors."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO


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
