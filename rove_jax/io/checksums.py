"""Noticing damage to the files of a folder."""

import hashlib
from collections.abc import Mapping
from typing import Any


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def checksums(folder: Any, prefix: str = "") -> dict[str, str]:
    """The SHA-256 of every file in a local or remote folder, by its relative path."""
    found: dict[str, str] = {}
    for entry in sorted(folder.iterdir()):
        if entry.is_dir():
            found |= checksums(entry, f"{prefix}{entry.name}/")
        else:
            found[prefix + entry.name] = checksum(entry.read_bytes())
    return found


def read_checked(folder: Any, name: str, expected: Mapping[str, str]) -> bytes:
    """A file's bytes. Raises ValueError if they are not the ones that were written."""
    data = (folder / name).read_bytes()
    if checksum(data) != expected[name]:
        raise ValueError("its checksum differs")
    return data
