"""Named columns of a user's table, in any common format. Every cell stays the text that it is."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rove_jax.errors import RoveError
from rove_jax.io.lines import file_type, read_line_pieces, read_lines, whole_lines
from rove_jax.io.tables import binary, delimited, json_records, tabbed_text
from rove_jax.io.tables.header import Column, Row, Table, Wanted
from rove_jax.io.tables.totals import without_total

__all__ = [
    "Column",
    "Row",
    "WholeTable",
    "is_list",
    "is_table",
    "read_column",
    "read_table",
    "read_texts",
    "read_whole",
]

_JSON = (".jsonl", ".ndjson", ".jsonlines", ".json")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TEXT = "text"


class WholeTable(NamedTuple):
    names: list[str]
    rows: list[list[str]]  # each as wide as `names`
    texts: list[str]  # for each row, the cells of the chosen columns as one text


def is_table(path: str) -> bool:
    """Whether the name says so, or the file is tab-separated text with a "text" column."""
    if file_type(path) in (".csv", ".tsv", *_JSON, *_WORKBOOKS, *_PARQUET):
        return True
    return tabbed_text.has_column(path, _TEXT)


def is_list(path: str) -> bool:
    """Whether this is a .txt file that shows no sign of columns."""
    return file_type(path) == ".txt" and not tabbed_text.is_mostly_tabbed(path)


def read_texts(path: str, column: str | None = None, encoding: str = "utf-8") -> Iterator[str]:
    """A table's column if one is named or the file is a table; otherwise the file's lines."""
    if column or is_table(path):
        return read_column(path, column or "", encoding)
    lines = read_lines(path, encoding)
    first = list(itertools.islice(lines, 1))  # A file that is no text at all is told so first.
    if tabbed_text.is_mostly_tabbed(path):
        raise RoveError(
            f"{path} looks like a tab-separated table, with no column named {_TEXT!r}. Name yours "
            "with --column or, to take each line whole, give the file on standard input."
        )
    return itertools.chain(first, lines)


def read_column(path: str, name: str = "", encoding: str = "utf-8") -> Iterator[str]:
    """One text for each row, empty ones included, from the named column or else from "text"."""
    (place,), rows, _ = _open(Wanted(path, [[name or _TEXT]], "--column"), encoding)
    return (row.cells[place] for row in rows)


def read_table(
    path: str, columns: Sequence[Column], encoding: str = "utf-8", option: str = "--columns"
) -> Iterator[Row]:
    """The cells of `columns` in each row of data, so without a closing row of totals.

    `option` is how the user can name other columns.
    """
    table = _open(Wanted(path, columns, option), encoding)
    return (
        Row(row.line, [row.cells[place] for place in table.places])
        for row in without_total(table, path)
    )


def read_whole(
    path: str, columns: Sequence[str] = (), encoding: str = "utf-8", option: str = "--column"
) -> WholeTable:
    """Every row and column of a table. A file of plain lines is a table with the column "text"."""
    if not (columns or is_table(path)):
        lines = list(read_texts(path, None, encoding))
        return WholeTable([_TEXT], [[line] for line in lines], lines)
    wanted = Wanted(path, [[name] for name in columns or [_TEXT]], option, with_others=True)
    table, rows, texts = _open(wanted, encoding), [], []
    for row in table.rows:
        rows.append(row.cells[: len(table.names)])
        texts.append(", ".join(filter(None, (row.cells[at].strip() for at in table.places))))
    return WholeTable(list(table.names), rows, texts)


def _open(wanted: Wanted, encoding: str) -> Table:
    kind = file_type(wanted.path)
    if kind in _WORKBOOKS:
        return binary.open_workbook(wanted)
    if kind in _PARQUET:
        return binary.open_parquet(wanted)
    pieces = read_line_pieces(wanted.path, encoding)
    head = []
    for piece in pieces:
        head.append(piece)
        if piece.strip():
            break
    else:
        raise RoveError(f"{wanted.path} is empty.")
    pieces = itertools.chain(head, pieces)
    # Standard input has no name to go by.
    is_json = kind in _JSON or re.match(r'\s*(\[\s*(\{|$)|\{\s*")', head[-1])
    if is_json and head[-1].lstrip().startswith("["):
        return json_records.open_array(pieces, wanted)
    lines = whole_lines(pieces, wanted.path)
    if is_json:
        return json_records.open_lines(lines, wanted)
    return delimited.open_delimited(lines, wanted, "," if kind == ".csv" else "\t")
