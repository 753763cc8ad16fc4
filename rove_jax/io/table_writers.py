"""Tables for people and programs, in which a user's text is never taken for a formula."""

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import IO

from rove_jax.errors import RoveError, needs_extra

Cell = str | int | float | None
"""Numbers are ours. Whatever came from the user is a string."""

_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx")
# A negative number is safe, and a program that reads the table needs it unchanged.
_FORMULA = re.compile(r"(?!-[\d.,]*(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@－＋＝＠]|[\t\r])")


def table_ending(path: str) -> str:
    """The format that an output's name asks for, if it can be written. "-" is a CSV."""
    ending = ".csv" if path == "-" else PurePath(path).suffix.lower()
    if ending not in _ENDINGS:
        raise RoveError(f"The output is a .csv, .tsv, .xlsx or .jsonl file, but got {path}.")
    if ending == ".xlsx":
        with needs_extra("tables", f"Writing {path}"):
            import xlsxwriter  # noqa: F401  Missed now, before the work.
    return ending


def unused_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """
    >>> unused_names(["group", "size", "size"], taken=["Group"])
    ['group_2', 'size', 'size_2']
    """
    used, result = set(map(str.casefold, taken)), []
    for name in names:
        forms = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        result.append(next(form for form in forms if form.casefold() not in used))
        used.add(result[-1].casefold())
    return result


def write_table(
    file: IO[bytes], path: str, names: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    """Writes to `file` in the format that `path` asks for."""
    ending = table_ending(path)
    if ending == ".xlsx":
        _write_workbook(file, itertools.chain([names], rows))
    elif ending in (".csv", ".tsv"):
        lines = list(_lines(itertools.chain([names], rows), "," if ending == ".csv" else "\t"))
        # Without the mark Excel garbles all but ASCII. It would get in the way of a pipe.
        if path != "-" and not all(map(bytes.isascii, lines)):
            file.write(codecs.BOM_UTF8)
        file.writelines(lines)
    else:
        keys = unused_names(names)
        for row in rows:
            record = dict(zip(keys, row, strict=True))
            file.write(
                json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
            )


def _lines(rows: Iterable[Sequence[Cell]], delimiter: str) -> Iterator[bytes]:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)
    for row in rows:
        writer.writerow([f"'{x}" if isinstance(x, str) and _FORMULA.match(x) else x for x in row])
        yield line.getvalue().encode(errors="backslashreplace")
        line.seek(0)
        line.truncate()


def _write_workbook(file: IO[bytes], rows: Iterable[Sequence[Cell]]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                if isinstance(cell, str):
                    failure = cell and sheet.write_string(number, place, cell)
                else:
                    failure = sheet.write(number, place, cell)
                if failure:
                    raise RoveError(
                        f"Row {number + 1:,} does not fit in a workbook, which holds 1,048,576 "
                        "rows and 32,767 characters a cell. Write a .csv file."
                    )
