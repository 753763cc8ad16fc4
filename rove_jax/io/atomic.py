"""Writing files and folders so that nothing half-made appears under its final name."""

import contextlib
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from rove_jax.errors import RoveError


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
