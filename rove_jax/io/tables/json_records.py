"""JSON lines and JSON arrays."""

import functools
import json
from collections.abc import Iterable, Iterator

from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.tables.cells import as_cell, as_other_cell
from rove_jax.io.tables.header import Row, Table, Wanted, find_places

_SLICE = 1 << 16  # characters; an array is often one long line


def open_lines(lines: Iterable[str], wanted: Wanted) -> Table:
    return _table(_lines(lines, wanted.path), wanted, "Line")


def open_array(pieces: Iterable[str], wanted: Wanted) -> Table:
    """An array of objects or, where one column is wanted, of texts."""
    return _table(_items(pieces, wanted), wanted, "Item")


def _lines(lines: Iterable[str], path: str) -> Iterator[tuple[int, dict[str, object]]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise RoveError(
                f"Line {number} of {path} is not a JSON object. A JSON table has one object on "
                "each line, or is one array of objects."
            )
        yield number, record


def _items(pieces: Iterable[str], wanted: Wanted) -> Iterator[tuple[int, dict[str, object]]]:
    for number, item in enumerate(_parse_array(pieces, wanted.path), 1):
        if isinstance(item, dict):
            yield number, item
        elif len(wanted.columns) == 1:
            yield number, {wanted.columns[0][0]: item}
        else:
            raise RoveError(f"Item {number} of {wanted.path} is not a JSON object.")


def _parse_array(pieces: Iterable[str], path: str) -> Iterator[object]:
    with needs_extra("tables", f"Reading {path}"):
        import ijson

    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item")
    try:
        for piece in pieces:
            for start in range(0, len(piece), _SLICE):
                parser.send(piece[start : start + _SLICE].encode())
                yield from items
                items.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise RoveError(f"{path} is not one valid JSON array ({cause}).") from error
    yield from items


def _table(records: Iterable[tuple[int, dict[str, object]]], wanted: Wanted, unit: str) -> Table:
    """The wanted cells come last, after those of any other columns."""
    others = []
    if wanted.with_others:  # Any record may bring a new key.
        records = list(records)
        others = list(dict.fromkeys(key for _, record in records for key in record))
    return Table(range(-len(wanted.columns), 0), _rows(records, wanted, unit, others), others)


def _rows(
    records: Iterable[tuple[int, dict[str, object]]], wanted: Wanted, unit: str, others: list[str]
) -> Iterator[Row]:
    def where() -> str:
        return f"{unit} {number} of {wanted.path}"

    @functools.lru_cache(1024)  # Most records have the same keys.
    def keys(names: tuple[str, ...]) -> list[str]:
        return [names[place] for place in find_places(names, wanted, where())]

    for number, record in records:
        texts = (as_cell(record[key], where) for key in keys(tuple(record)))
        yield Row(number, [*map(as_other_cell, map(record.get, others)), *texts])
