"""Refusing, by its first bytes, a file that is not text. Under cp1252 nearly any bytes decode."""

import re

from rove_jax.errors import RoveError

# All but tab, the line and page breaks and escape, which text holds.
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROLS = 0.05  # Random bytes have twice this share, and UTF-16 about ten times.
_DATA_FORMATS = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\x93NUMPY": "npy", b"\x89HDF": "h5"}


def check_is_text(start: bytes, path: str, encoding: str) -> None:
    if kind := _binary_format(start):
        readable = kind in ("xlsx", "xls", "ods", "parquet")
        raise RoveError(
            f"{path} is a binary .{kind} file, not text. "
            + (
                f"It is read as a table from a file whose name ends in .{kind}."
                if readable
                else "Save its texts as plain text or CSV."
            )
        )
    text = start.decode(encoding, "replace")
    if len(_CONTROLS.findall(text)) > max(1, _MOST_CONTROLS * len(text)):
        raise RoveError(
            f"{path} is not {encoding} text: it is full of control characters, as binary data and "
            "UTF-16 are. For UTF-16 give --encoding utf-16 or, with no byte-order mark, utf-16-le."
        )


def _binary_format(start: bytes) -> str | None:
    """The usual ending of the format that these bytes begin."""
    # A signature alone proves little: every text about BMW begins as a bitmap does.
    if not (_CONTROLS.search(start[:512].decode("latin-1")) or start.startswith(b"%PDF-")):
        return None
    import filetype

    known = (kind for signature, kind in _DATA_FORMATS.items() if start.startswith(signature))
    return next(known, None) or filetype.guess_extension(start)
