"""Local and bucket paths behind one interface. Only a bucket's path costs an import."""

import os
from pathlib import Path
from typing import Any

from rove_jax.errors import needs_extra

PathName = str | os.PathLike[str]


def is_remote(path: PathName) -> bool:
    return "://" in os.fspath(path)


def as_path(path: PathName) -> Any:
    """A `pathlib.Path` or, for gs://..., a `BucketPath`, which has the same methods."""
    if not is_remote(path):
        return Path(path)
    with needs_extra("gcs", f"The path {path}"):
        from rove_jax.io.buckets import BucketPath

        if os.fspath(path).startswith("gs://"):
            import gcsfs  # noqa: F401  etils would miss it only later, with a traceback.
    return BucketPath(path)
