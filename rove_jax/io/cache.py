"""The folder of things that can be made again: corpora, downloads and teachers' vectors."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from rove_jax.errors import RoveError
from rove_jax.io.atomic import remove_partial_folders, replacing_folder

_PRIVATE = 0o700


def cache_folder(kind: str = "") -> Path:
    """The cache, or its folder for one kind of thing, made so that only its owner can enter."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rove-jax"
    root = Path(os.environ.get("ROVE_CACHE_DIR") or default).absolute()
    try:
        root.mkdir(_PRIVATE, parents=True, exist_ok=True)
        # ROVE_CACHE_DIR may name a folder that others use too, such as /tmp. It stays as it is.
        if root.name == default.name:
            root.chmod(_PRIVATE)
        if kind:
            (root / kind).mkdir(_PRIVATE, exist_ok=True)
            (root / kind).chmod(_PRIVATE)
    except OSError as error:
        raise RoveError(
            f"Cannot keep a private cache in {root / kind}: {error.strerror}. Set ROVE_CACHE_DIR "
            "to a folder of your own."
        ) from error
    return root / kind


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """A folder in the cache, filled by `build` the first time. Only its owner may read it."""
    from filelock import FileLock

    folder = cache_folder(kind) / key
    if not folder.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                remove_partial_folders(folder)
                with replacing_folder(folder) as partial:
                    partial.chmod(_PRIVATE)
                    build(partial)
    return folder
