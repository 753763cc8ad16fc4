"""Finding the header among parsed rows, and the wanted columns in the header."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rove_jax.errors import RoveError

HEADER_SEARCH = 50  # lines

Column = Sequence[str]
"""The names that a column may go by, best first."""


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    places: Sequence[int]  # of the wanted columns in each row's cells
    rows: Iterator[Row]
    names: Sequence[str]  # of a row's first cells, if `with_others`; known once rows are read


class Wanted(NamedTuple):
    path: str
    columns: Sequence[Column]
    option: str  # how the user can name other columns
    with_others: bool = False  # The rows must hold the other columns too.


def filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def matches(names: Sequence[str], column: Column) -> list[int]:
    """The places of the column's best name. Its exact spelling goes before another case."""
    for name in column:
        for form in (str.strip, _loose):
            if found := [place for place, other in enumerate(names) if form(other) == form(name)]:
                return found
    return []


def _loose(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).replace("İ", "i").replace("ı", "i")
    return re.sub(r"[\s_\u200b\ufeff-]", "", name).casefold()


def find_places(names: Sequence[str], wanted: Wanted, where: str = "") -> list[int]:
    """The place of each wanted column among `names`. One that is missing or doubled is an error."""
    where, places = where or wanted.path, []
    for column in wanted.columns:
        found = matches(names, column)
        if not found:
            raise RoveError(
                f"{where} has no column named {' or '.join(map(repr, column))}; it has "
                f"{_listed(names)}. Name yours with {wanted.option}."
            )
        if len(found) > 1:
            doubled = _listed([names[place] for place in found])
            raise RoveError(
                f"{where} has the columns {doubled}, and any of them could be meant. Rename all "
                f"but one, or spell one out with {wanted.option}."
            )
        places += found
    return places


def first_naming_row(head: Sequence[Row], wanted: Wanted) -> Row | None:
    naming = (row for row in head if all(matches(row.cells, name) for name in wanted.columns))
    return next(naming, None)


def find_header(head: Sequence[Row], wanted: Wanted) -> tuple[Row, list[int]]:
    """The header among a table's first rows, and the places of the wanted columns in it."""
    header = first_naming_row(head, wanted)
    if header is None:
        widest = max(map(filled, head))  # The message shows the likeliest header.
        header = next(row for row in head if filled(row) >= _least_header(widest))
    elif rival := _rival([row for row in head if row.line < header.line], header):
        raise RoveError(
            f"The header of {wanted.path} could be line {rival.line} ({_listed(rival.cells)}) or "
            f"line {header.line} ({_listed(header.cells)}). If it is line {rival.line}, name its "
            f"columns with {wanted.option}; otherwise delete the lines above the header."
        )
    return header, find_places(header.cells, wanted)


def _rival(above: list[Row], header: Row) -> Row | None:
    """The first row above that is too wide for a title. Then `header` may be a row of data."""
    last_blank = max((row.line for row in above if not filled(row)), default=0)
    width = filled(header)
    for row in above:
        too_wide = max(width, 2) if row.line < last_blank else _least_header(width)
        if filled(row) >= too_wide:
            return row
    return None


def _least_header(width: int) -> int:
    """How few names a header over that many cells has. A column of row numbers may lack one."""
    return width - 1 if width > 2 else width


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:12])
