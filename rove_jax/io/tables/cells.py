"""Typed values, as the text that a CSV of the same table would hold."""

import json
import math
from collections.abc import Callable

from rove_jax.errors import RoveError


def as_cell(value: object, where: Callable[[], str]) -> str:
    """`where` describes the value's place, for an error."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict):
        raise RoveError(f"{where()} holds a list or an object where a text should be.")
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError as error:
            raise RoveError(f"{where()} holds bytes that are not UTF-8 text.") from error
    # A spreadsheet stores the 7 that it shows as 7.0.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_other_cell(value: object) -> str:
    """For a column that is only carried along, and so may hold any value."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_other_cell)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return as_cell(value, str)
