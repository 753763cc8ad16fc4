"""Paths in a bucket, where there are no folders and only a single object is written at once."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from etils.epath import backend, gpath

from rove_jax.errors import RoveError


class BucketPath(gpath.PosixGPath):
    """An `etils.epath.Path` that always goes through fsspec.

    Where TensorFlow is installed etils would use that, whose files Python's own cannot wrap.
    """

    _backend = backend.fsspec_backend

    # One of these two is the first question to a bucket, which is where credentials fail.
    def exists(self) -> bool:
        with self._explaining_failure():
            return super().exists()

    def is_dir(self) -> bool:
        with self._explaining_failure():
            return super().is_dir()

    def iterdir(self) -> Iterator[Self]:
        # A folder made in the Cloud console is an object, which is listed as its own entry.
        own = str(self).partition("://")[2].strip("/")
        names = (name.strip("/") for name in self._backend.fs(self).ls(str(self), detail=False))
        return (self / name.rpartition("/")[2] for name in names if name != own)

    def matches(self) -> list[str]:
        """The paths that match this one as a pattern, which may have `**`, but no hidden ones."""
        found = (type(self)(name) for name in self._backend.glob(str(self)))
        return [
            str(path)
            for path in found
            if not any(part.startswith(".") and part not in self.parts for part in path.parts)
        ]

    def upload(self, file: Path) -> None:
        """The object appears, or is replaced, only once it is whole."""
        self._backend.fs(self).put_file(os.fspath(file), str(self))

    def upload_folder(self, folder: Path) -> None:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            (self / file.relative_to(folder).as_posix()).upload(file)

    def download_folder(self, folder: Path) -> None:
        """Into a `folder` that does not exist yet."""
        self._backend.fs(self).get(str(self), os.fspath(folder), recursive=True)

    def copy_folder(self, target: "BucketPath") -> None:
        """To a `target` that does not exist yet."""
        self._backend.fs(self).copy(str(self), str(target), recursive=True)

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # gcsfs, aiohttp and google-auth each have types of their own.
            cause = str(error).partition("\n")[0][:200]
            raise RoveError(f"Cannot reach {self}: {cause}") from error
