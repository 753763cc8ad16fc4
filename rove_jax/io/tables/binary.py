"""Spreadsheets and Parquet files."""

import itertools
from collections.abc import Iterator
from typing import Any

from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.lines import open_bytes
from rove_jax.io.tables.cells import as_cell, as_other_cell
from rove_jax.io.tables.header import (
    HEADER_SEARCH,
    Row,
    Table,
    Wanted,
    find_header,
    find_places,
    first_naming_row,
)

_BATCH_ROWS = 4096


def open_workbook(wanted: Wanted) -> Table:
    """The one visible sheet that has the wanted columns."""
    sheets = _visible_sheets(wanted.path)
    heads = {
        sheet.name: list(itertools.islice(_sheet_rows(sheet), HEADER_SEARCH)) for sheet in sheets
    }
    fitting = [sheet for sheet in sheets if first_naming_row(heads[sheet.name], wanted)]
    if not sheets:
        raise RoveError(f"{wanted.path} is empty.")
    if len(fitting) > 1:
        names = ", ".join(repr(sheet.name) for sheet in fitting)
        raise RoveError(
            f"The sheets {names} of {wanted.path} all have the columns. Hide the others, or save "
            "yours as a file of its own."
        )
    sheet = (fitting or sheets)[0]
    header, places = find_header(heads[sheet.name], wanted)
    return Table(places, itertools.islice(_sheet_rows(sheet), header.line, None), header.cells)


def _visible_sheets(path: str) -> list[Any]:
    with needs_extra("tables", f"Reading {path}"):
        import python_calamine as calamine

    try:
        with open_bytes(path) as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
    except calamine.CalamineError as error:
        raise RoveError(
            f"{path} is damaged, locked with a password or not a spreadsheet ({error})."
        ) from error
    return [sheet for sheet in sheets if sheet.height]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows(), 1):
        yield Row(number, [as_cell(value, lambda: sheet.name) for value in values])


def open_parquet(wanted: Wanted) -> Table:
    others: list[str] = []
    return Table(range(-len(wanted.columns), 0), _parquet_rows(wanted, others), others)


def _parquet_rows(wanted: Wanted, others: list[str]) -> Iterator[Row]:
    """The wanted cells come last, after those of any `others`, which this fills."""
    with needs_extra("tables", f"Reading {wanted.path}"):
        import pyarrow.parquet

    def where() -> str:
        return f"Row {number} of {wanted.path}"

    number = 0
    try:
        with open_bytes(wanted.path) as stream:
            # Reading ahead would hold every row group's bytes until the end.
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            names = file.schema_arrow.names
            chosen = [names[place] for place in find_places(names, wanted)]
            others += names if wanted.with_others else []
            for batch in file.iter_batches(
                _BATCH_ROWS, columns=others or chosen, use_threads=False
            ):
                carried = [batch.column(place).to_pylist() for place in range(len(others))]
                for values in zip(*carried, *(batch[x].to_pylist() for x in chosen), strict=True):
                    number += 1
                    texts = (as_cell(value, where) for value in values[len(others) :])
                    yield Row(number, [*map(as_other_cell, values[: len(others)]), *texts])
    except pyarrow.ArrowException as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise RoveError(f"{wanted.path} is damaged or not a Parquet file ({cause}).") from error
