"""Where the data sets' files are: in ROVE_DATA_DIR, in the cache, or at a URL."""

import fnmatch
import functools
import os
from pathlib import Path
from typing import NamedTuple

from rove_jax.errors import RoveError
from rove_jax.io.cache import cache_folder


class Source(NamedTuple):
    file: str  # relative to ROVE_DATA_DIR
    sha256: str  # empty where none is known
    url: str  # empty where the file cannot be downloaded as it is


@functools.cache
def all_sources() -> list[Source]:
    lines = (Path(__file__).parent / "sources.tsv").read_text().splitlines()[1:]
    return [Source(file, digest, url) for file, _, digest, url in (x.split("\t") for x in lines)]


def data_folder() -> Path | None:
    folder = os.environ.get("ROVE_DATA_DIR")
    return Path(folder).absolute() if folder else None


def in_data_folder(*patterns: str) -> tuple[str, ...]:
    """Globs under ROVE_DATA_DIR or, if that is not set, under `data`."""
    return tuple(str((data_folder() or Path("data")) / pattern) for pattern in patterns)


def is_offline() -> bool:
    return os.environ.get("ROVE_OFFLINE", "0") not in ("", "0")


def fetch(*patterns: str) -> list[Path]:
    """Local paths of the listed files that match the patterns, downloading any that are missing."""
    matches = (s for pattern in patterns for s in all_sources() if fnmatch.fnmatch(s.file, pattern))
    return [_fetch(source) for source in matches]


def is_obtainable(pattern: str) -> bool:
    """False if a file that matches has no URL, and is not in ROVE_DATA_DIR either."""
    folder = data_folder()
    matches = (s for s in all_sources() if fnmatch.fnmatch(s.file, pattern))
    return all(s.url or (folder and (folder / s.file).exists()) for s in matches)


def _fetch(source: Source) -> Path:
    folder, download = data_folder(), cache_folder("downloads") / source.file
    if folder and (folder / source.file).exists():
        return folder / source.file
    if download.exists():
        return download
    cause = "ROVE_OFFLINE forbids downloads"
    if not is_offline():
        import pooch

        try:
            checksum = source.sha256 or None
            pooch.retrieve(source.url, checksum, download.name, download.parent, progressbar=True)
            return download
        except ValueError:
            cause = "the download has the wrong checksum"
        except OSError as error:
            cause = f"the download failed ({type(error).__name__})"
    raise RoveError(
        f"{source.file} is missing, and {cause}. Get it from {source.url} and put it at "
        f"{download}, or at $ROVE_DATA_DIR/{source.file}."
    )
