"""CSV and TSV files."""

import csv
import importlib.util
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from rove_jax.errors import RoveError
from rove_jax.io.tables.header import (
    HEADER_SEARCH,
    Row,
    Table,
    Wanted,
    filled,
    find_header,
    first_naming_row,
)
from rove_jax.text.batching import MAX_TEXT_CHARACTERS

_DELIMITERS = ",;\t|"
_KEPT_IN_MEMORY = 1 << 24  # bytes
_RULE = re.compile(r"\s*[-=_*~`]{3,}\s*")


def _own_parser() -> Any:
    """A second instance of the csv module's core, since its limit on a cell is module-wide."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(MAX_TEXT_CHARACTERS + 1)
    return parser


_PARSER = _own_parser()


class _BadQuotes(RoveError):
    pass


def open_delimited(lines: Iterator[str], wanted: Wanted, usual: str) -> Table:
    """`usual` is the delimiter of a table whose header shows none."""
    path = wanted.path
    head = list(itertools.islice(lines, HEADER_SEARCH))
    parsed = {
        delimiter: list(_parse(head, path, 1, delimiter, strict=False))
        for delimiter in dict.fromkeys(usual + _DELIMITERS)
    }
    delimiter = max(parsed, key=lambda delimiter: _merit(parsed[delimiter], wanted))
    header, places = find_header(parsed[delimiter], wanted)
    done = _last_line(header)
    body, width = itertools.chain(head[done:], lines), len(header.cells)
    if delimiter == "\t":
        rows = _tab_rows(body, path, done + 1, width)
    else:
        rows = _parse(body, path, done + 1, delimiter)
    return Table(places, _fitted(rows, path, delimiter, width, max(places)), header.cells)


def _parse(
    lines: Iterable[str], path: str, start: int, delimiter: str, strict: bool = True, **dialect: int
) -> Iterator[Row]:
    reader = _PARSER.reader(
        lines, delimiter=delimiter, strict=strict, skipinitialspace=delimiter != "\t", **dialect
    )
    line = start
    try:
        for cells in reader:
            yield Row(line, cells)
            line = start + reader.line_num
    except _PARSER.Error as error:
        raise _BadQuotes(
            f"The row at line {line} of {path} is not valid CSV ({error}). Inside a quoted cell, "
            'write each quote twice: "".'
        ) from error


def _merit(head: list[Row], wanted: Wanted) -> tuple[int, ...]:
    """The best delimiter names the columns soonest; failing that, it splits the first rows most."""
    if header := first_naming_row(head, wanted):
        return 1, -header.line, len(header.cells)
    return 0, sum(map(filled, head[:3]))


def _last_line(row: Row) -> int:
    return row.line + sum(cell.count("\n") for cell in row.cells)


def _is_blank(row: Row) -> bool:
    """Whether this is an empty line, or a rule such as -----."""
    return len(row.cells) <= 1 and (not filled(row) or bool(_RULE.fullmatch(row.cells[0])))


def _spills(row: Row, width: int) -> bool:
    return any(cell.strip() for cell in row.cells[width:])


def _fitted(
    rows: Iterable[Row], path: str, delimiter: str, width: int, last_wanted: int
) -> Iterator[Row]:
    """Rows as wide as the header. Some programs leave out the empty cells at a row's end."""
    for row in rows:
        count = len(row.cells)
        if count == width:
            yield row
            continue
        if _spills(row, width):
            raise RoveError(
                f"Line {row.line} of {path} has {count} cells, but the header has {width}. Put "
                f"quotes around a cell that holds {delimiter!r}."
            )
        # In a table of one column, a blank line is how an empty cell is written.
        if width > 1 and _is_blank(row):
            continue
        if count == 1 and last_wanted > 0 and not row.cells[0].strip().isdigit():
            raise RoveError(
                f"Line {row.line} of {path} has only {row.cells[0][:30]!r}, but the header has "
                f"{width} cells. Delete a note, or put quotes around a cell of several lines."
            )
        yield Row(row.line, row.cells + [""] * (width - count))


def _tab_rows(lines: Iterator[str], path: str, start: int, width: int) -> Iterator[Row]:
    """Programs write a TSV's quotes literally, and spreadsheets quote cells as in a CSV.

    The two agree until a cell starts with a quote. All that follows then decides between them.
    """
    for number, line in enumerate(lines, start):
        if not (line.startswith('"') or '\t"' in line):
            yield Row(number, line.removesuffix("\n").split("\t"))
            continue
        with tempfile.SpooledTemporaryFile(
            _KEPT_IN_MEMORY, "w+", encoding="utf-8", errors="surrogatepass", newline="\n"
        ) as rest:
            for later in itertools.chain([line], lines):
                rest.write(later)  # Unlike writelines, this moves to the disk in time.
            quoting = _quoting(rest, path, number, width)
            rest.seek(0)
            yield from _parse(rest, path, number, "\t", quoting=quoting)


def _quoting(file: IO[str], path: str, start: int, width: int) -> int:
    """The reading under which the rows fit the header better."""

    def survey(quoting: int) -> tuple[int, int | None]:
        """How many rows do not fit, and where a row first takes several lines."""
        file.seek(0)
        misfits, joined = 0, None
        for row in _parse(file, path, start, "\t", quoting=quoting):
            is_short = len(row.cells) < width and not _is_blank(row)
            misfits += is_short or _spills(row, width)
            if joined is None and _last_line(row) > row.line:
                joined = row.line
        return misfits, joined

    literal_misfits, _ = survey(csv.QUOTE_NONE)
    try:
        quoted_misfits, joined = survey(csv.QUOTE_MINIMAL)
    except _BadQuotes as error:
        if literal_misfits:
            raise RoveError(
                f"{error} With its quotes as plain text, not every row has {width} cells."
            ) from error
        return csv.QUOTE_NONE
    if joined and quoted_misfits == literal_misfits:
        raise RoveError(
            f"A quote opens at line {joined} of {path} and closes on a later line, and the lines "
            "between could be one row or several. Save the table as CSV or .xlsx, which tell."
        )
    return csv.QUOTE_NONE if literal_misfits < quoted_misfits else csv.QUOTE_MINIMAL
