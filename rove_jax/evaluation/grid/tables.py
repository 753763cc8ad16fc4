"""Markdown tables of scores."""

from typing import NamedTuple


class Column(NamedTuple):
    title: str
    cells: dict[str, str]  # by row


def figure(number: float, form: str = ".3f") -> str:
    return format(number, form).replace("0.", ".")


def as_text(name: str) -> str:
    return "".join(c if c.isalnum() or c in " ,:+'-()./" else f"&#{ord(c)};" for c in name)


def table(columns: list[Column]) -> str:
    if not columns:
        return "Not run."
    systems = dict.fromkeys(system for column in columns for system in column.cells)
    rows = [["", *(column.title for column in columns)], ["---"] * (len(columns) + 1)]
    for system in sorted(systems, key=lambda name: name.startswith("published")):
        rows.append([as_text(system), *(column.cells.get(system, "-") for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
