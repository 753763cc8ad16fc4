"""Knowing files by their content, and noticing damage to them."""

import hashlib
from collections.abc import Mapping
from typing import Any

from rove_jax.io.paths import PathName, as_path


def checksum(content: bytes | PathName) -> str:
    """The SHA-256 of these bytes, or of a local or remote file, which is read in parts."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with as_path(content).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Any, prefix: str = "") -> dict[str, str]:
    """The SHA-256 of every file in a local or remote folder, by its relative path."""
    found: dict[str, str] = {}
    for entry in sorted(folder.iterdir()):
        if entry.is_dir():
            found |= checksums(entry, f"{prefix}{entry.name}/")
        else:
            found[prefix + entry.name] = checksum(entry)
    return found


def read_checked(folder: Any, name: str, expected: Mapping[str, str]) -> bytes:
    """A file's bytes. Raises ValueError if they are not the ones that were written."""
    data = (folder / name).read_bytes()
    if checksum(data) != expected[name]:
        raise ValueError("its checksum differs")
    return data
