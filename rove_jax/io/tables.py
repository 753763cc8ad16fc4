"""Named columns of CSV, TSV and JSON-lines files. Every cell stays the text that it is."""

import collections
import contextlib
import csv
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rove_jax.errors import RoveError
from rove_jax.io.lines import file_type, read_lines, read_whole_lines
from rove_jax.text.batching import MAX_TEXT_CHARACTERS

_JSON_TYPES = (".jsonl", ".ndjson", ".jsonlines", ".json")
_TABLE_TYPES = (".csv", ".tsv", *_JSON_TYPES)
_HEADER_SEARCH = 50
_LONGEST_TSV_CELL = 200  # lines

Column = Sequence[str]
"""The names that a column may go by, best first."""

Record = tuple[int, list[str]]
"""How many lines a row took, and its cells."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_table(path: str) -> bool:
    return file_type(path) in _TABLE_TYPES


def read_column(path: str, name: str = "", encoding: str = "utf-8") -> Iterator[str]:
    """One text for each row, empty ones included, from the named column or else from "text"."""
    return (row.cells[0] for row in read_table(path, [[name or "text"]], encoding, "--column"))


def read_table(
    path: str, columns: Sequence[Column], encoding: str = "utf-8", option: str = "--columns"
) -> Iterator[Row]:
    """The cells of `columns` in each row. `option` is how the user can name other columns."""
    lines = read_whole_lines(path, encoding)
    head = list(itertools.islice(lines, _HEADER_SEARCH))
    first = next((line.strip() for line in head if line.strip()), None)
    if first is None:
        raise RoveError(f"{path} is empty.")
    if file_type(path) in _JSON_TYPES or first.startswith('{"'):
        return _json_rows(path, itertools.chain(head, lines), columns, option)
    start, delimiter, names = _find_header(path, head, columns, option)
    body = itertools.chain(head[start + 1 :], lines)
    return _delimited_rows(path, body, start + 1, delimiter, names, columns)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.replace("İ", "i").replace("ı", "i")).casefold()


def _places(names: Sequence[str], columns: Sequence[Column]) -> list[int | None]:
    keys = [_key(name) for name in names]
    return [next((keys.index(_key(n)) for n in c if _key(n) in keys), None) for c in columns]


def _missing(where: str, names: Sequence[str], columns: Sequence[Column], option: str) -> RoveError:
    lacking = columns[_places(names, columns).index(None)]
    found = ", ".join(repr(name[:30]) for name in names[:12])
    return RoveError(
        f"{where} has no column named {' or '.join(map(repr, lacking))}; it has {found}. "
        f"Name yours with {option}."
    )


def _find_header(
    path: str, head: list[str], columns: Sequence[Column], option: str
) -> tuple[int, str, list[str]]:
    """The first line that names all the columns, under the delimiter that splits it most."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARACTERS))
    delimiters = "\t,;|" if file_type(path) == ".tsv" else ",;\t|"
    widest: list[str] = []
    for number, line in enumerate(head):
        splits = {
            d: next(csv.reader([line], delimiter=d, skipinitialspace=True)) for d in delimiters
        }
        for delimiter, names in sorted(splits.items(), key=lambda split: -len(split[1])):
            if None not in _places(names, columns):
                return number, delimiter, names
            if number < 3 and len(names) > len(widest):
                widest = names
    raise _missing(path, widest, columns, option)


def _comma_records(lines: Iterable[str], delimiter: str, width: int) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    before = 0
    for cells in reader:
        yield reader.line_num - before, cells
        before = reader.line_num


def _tab_records(lines: Iterable[str], delimiter: str, width: int) -> Iterator[Record]:
    """Most TSV files hold quotes literally, but a spreadsheet quotes cells as it does in a CSV.

    Quotes count as quoting only where that gives a whole row, and never to join lines that are
    whole rows already.
    """
    pending: collections.deque[str] = collections.deque()
    lines = iter(lines)
    while line := pending.popleft() if pending else next(lines, ""):
        record = 1, line.removesuffix("\n").split(delimiter)
        if any(cell.startswith('"') for cell in record[1]):
            pending.extend(itertools.islice(lines, _LONGEST_TSV_CELL - len(pending)))
            with contextlib.suppress(csv.Error):
                used, cells = next(
                    _comma_records(itertools.chain([line], pending), delimiter, width)
                )
                spanned = [line, *itertools.islice(pending, used - 1)]
                are_rows = used > 1 and all(
                    one.count(delimiter) >= width - 1 for one in spanned[:: used - 1]
                )
                if len(cells) == width and not are_rows:
                    record = used, cells
        for _ in range(record[0] - 1):
            pending.popleft()
        yield record


def _delimited_rows(
    path: str,
    lines: Iterable[str],
    done: int,
    delimiter: str,
    names: list[str],
    columns: Sequence[Column],
) -> Iterator[Row]:
    places = [place for place in _places(names, columns) if place is not None]
    records = _tab_records if delimiter == "\t" else _comma_records
    try:
        for used, cells in records(lines, delimiter, len(names)):
            if any(cell.strip() for cell in cells[len(names) :]):
                raise RoveError(
                    f"Line {done + 1} of {path} has {len(cells)} cells, but the header has "
                    f"{len(names)}. Put quotes around a cell that holds {delimiter!r}."
                )
            # In a table of one column, a blank line is how an empty cell is written.
            if len(names) == 1 or len(cells) > 1 or "".join(cells).strip():
                yield Row(done + 1, [cells[at] if at < len(cells) else "" for at in places])
            done += used
    except csv.Error as error:
        raise RoveError(
            f"The row at line {done + 1} of {path} is not valid CSV ({error}). Inside a quoted "
            'cell, write each quote twice: "".'
        ) from error


def _json_rows(
    path: str, lines: Iterable[str], columns: Sequence[Column], option: str
) -> Iterator[Row]:
    places = functools.cache(lambda names: _places(names, columns))
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"Line {number} of {path}"
        try:
            record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise RoveError(
                f"{where} is not a JSON object; JSON lines has one object on each line."
            )
        if None in (found := places(tuple(record))):
            raise _missing(where, list(record), columns, option)
        values = list(record.values())
        cells = [values[place] for place in found if place is not None]
        if any(isinstance(cell, list | dict) for cell in cells):
            raise RoveError(f"{where} holds a list or an object where a text should be.")
        yield Row(number, ["" if cell is None else str(cell) for cell in cells])


def read_texts(path: str, column: str | None = None, encoding: str = "utf-8") -> Iterator[str]:
    """A table's column if one is named or the file's name says it is a table; otherwise lines."""
    return (
        read_column(path, column or "", encoding)
        if column or is_table(path)
        else read_lines(path, encoding)
    )
