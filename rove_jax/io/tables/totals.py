"""The row of totals that often closes a spreadsheet."""

import re
import warnings
from collections.abc import Iterator, Sequence

from rove_jax.io.tables.header import Row, Table, filled

_CAPTION = re.compile(
    r"(grand |sub-?|genel |общий )?"
    r"(totals?|sum|average|mean|count|итого?|всего|среднее|toplam|ortalama|summe|gesamt|ergebnis)"
    r"\W*",
    re.IGNORECASE,
)


def without_total(table: Table, path: str) -> Iterator[Row]:
    """The rows, less the totals at their end, which a warning names."""
    labels: set[str] = set()
    held: list[Row] = []  # What looks like totals, until a row of data follows.
    for row in table.rows:
        if _is_total(row, table.places, labels) or (held and not filled(row)):
            held.append(row)
            continue
        yield from held
        held.clear()
        labels.add(row.cells[table.places[-1]])
        yield row
    for row in filter(filled, held):
        warnings.warn(f"Line {row.line} of {path} holds totals, and is left out.", stacklevel=2)


def _is_total(row: Row, places: Sequence[int], labels: set[str]) -> bool:
    """Its only word is a caption, and it is not a whole example with a label seen above."""
    words = [cell.strip() for cell in row.cells if any(map(str.isalpha, cell))]
    if len(words) != 1 or not _CAPTION.fullmatch(words[0]):
        return False
    cells = [row.cells[place] for place in places]
    return not (all(cells) and (len(cells) == 1 or cells[-1] in labels))
