"""Telling a tab-separated table from plain lines, since Excel gives both the ending .txt."""

import os

from rove_jax.io.lines import open_bytes
from rove_jax.io.paths import is_remote
from rove_jax.io.tables.header import HEADER_SEARCH, matches

_LOOKED_AT = 1 << 16  # bytes


def has_column(path: str, name: str) -> bool:
    """Whether a tabbed line holds the name, and is the first line or one among many like it."""
    lines = _first_lines(path)
    candidates = filter(_is_tabbed, lines if _are_mostly_tabbed(lines) else lines[:1])
    return any(matches(line.replace('"', "").split("\t"), [name]) for line in candidates)


def is_mostly_tabbed(path: str) -> bool:
    return _are_mostly_tabbed(_first_lines(path))


def _are_mostly_tabbed(lines: list[str]) -> bool:
    return sum(map(_is_tabbed, lines)) > max(1, len(lines) / 2)


def _is_tabbed(line: str) -> bool:
    return "\t" in line.lstrip()  # A tab that indents a paragraph parts no cells.


def _first_lines(path: str) -> list[str]:
    """The first lines that are not blank. Tabs and ASCII names come out right in any encoding."""
    if not (is_remote(path) or os.path.isfile(path)):
        return []  # A pipe can be read only once.
    with open_bytes(path) as stream:
        start = stream.read(_LOOKED_AT).lstrip(b"\xef\xbb\xbf\xfe\xff")
    lines = start.replace(b"\0", b"").splitlines()[:HEADER_SEARCH]
    return [line.decode("latin-1") for line in lines if line.strip()]
