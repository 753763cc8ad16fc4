"""Text files, plain or compressed."""

import contextlib
import glob
import io
import itertools
import lzma
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import IO, Any

from xopen import xopen

from rove_jax.errors import RoveError
from rove_jax.io.paths import as_path, is_remote
from rove_jax.io.sniffing import check_is_text
from rove_jax.text.batching import MAX_TEXT_CHARACTERS

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

STDIN = "-"
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_SNIFFED = 8192  # bytes
_USUAL_ENCODINGS = (
    "cp1251 (Russian), cp1254 (Turkish), cp1252 (Western), utf-16 or, for UTF-16 with no "
    "byte-order mark, utf-16-le"
)


def file_type(path: str) -> str:
    """The ending that tells what a file holds: ".csv" for "Data.CSV.gz"."""
    name = PurePath(path.lower())
    return PurePath(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def find_files(pattern: str) -> list[str]:
    """The files that a path, a folder or a glob stands for, in order. Hidden ones are left out."""
    pattern = os.path.expanduser(pattern)
    path = as_path(pattern)
    if path.is_dir():
        visible = sorted(str(entry) for entry in path.iterdir() if not entry.name.startswith("."))
        return [file for entry in visible for file in find_files(entry)]
    if path.exists():
        return [pattern]
    if is_remote(pattern):
        matches = path.matches()
    else:
        matches = [match for match in glob.glob(pattern, recursive=True) if os.path.exists(match)]
    return list(dict.fromkeys(file for match in sorted(matches) for file in find_files(match)))


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """The decompressed bytes of a file, or of standard input for "-"."""
    try:
        with contextlib.ExitStack() as stack:
            opened = sys.stdin.buffer if path == STDIN else as_path(path).open("rb")
            raw = opened if path == STDIN else stack.enter_context(opened)
            yield stack.enter_context(xopen(raw, "rb", threads=0))
    except (OSError, EOFError, lzma.LZMAError, zlib.error, ZstdError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise RoveError(f"Cannot read {path}: {cause}.") from error


def read_pieces(path: str, encoding: str, size: int) -> Iterator[str]:
    """Lines with their "\\n", in pieces of at most `size` characters. Only CR and LF end a line."""
    try:
        with open_bytes(path) as opened:
            stream: Any = opened
            if not hasattr(stream, "peek"):  # A bucket's file.
                stream = io.BufferedReader(stream)
            text = io.TextIOWrapper(stream, encoding)
            check_is_text(stream.peek(_SNIFFED)[:_SNIFFED], path, encoding)
            first = text.readline(size).removeprefix("\ufeff")
            yield from itertools.chain(filter(None, [first]), iter(lambda: text.readline(size), ""))
    except LookupError as error:
        raise RoveError(f"Unknown encoding {encoding!r}; try {_USUAL_ENCODINGS}.") from error
    except UnicodeError as error:
        raise RoveError(
            f"{path} is not {encoding} text. Give its encoding with --encoding, such as "
            f"{_USUAL_ENCODINGS}."
        ) from error


def read_line_pieces(path: str, encoding: str) -> Iterator[str]:
    """Whole lines, except that one over the limit on a text comes in pieces."""
    return read_pieces(path, encoding, MAX_TEXT_CHARACTERS + 2)


def whole_lines(pieces: Iterable[str], path: str) -> Iterator[str]:
    """Passes on what `read_line_pieces` gives, and stops with an error at an overlong line."""
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_TEXT_CHARACTERS + 1:
            raise RoveError(
                f"Line {number} of {path} is longer than the limit of {MAX_TEXT_CHARACTERS:,} "
                "characters. Split it into paragraphs."
            )
        yield line


def read_whole_lines(path: str, encoding: str = "utf-8") -> Iterator[str]:
    """Each line with its "\\n". An overlong one is refused before it is all in memory."""
    return whole_lines(read_line_pieces(path, encoding), path)


def read_lines(path: str, encoding: str = "utf-8") -> Iterator[str]:
    """Each line without its ending, blank ones included."""
    return (line.removesuffix("\n") for line in read_whole_lines(path, encoding))


def read_passages(path: str, encoding: str = "utf-8", size: int = 1_000_000) -> Iterator[str]:
    """Lines for training. One of any length is read, in parts that break between words."""
    rest = ""
    for piece in read_pieces(path, encoding, size):
        piece, rest = rest + piece, ""
        if not piece.endswith("\n") and " " in piece:
            piece, _, rest = piece.rpartition(" ")
            if len(piece) + len(rest) < size - 2:  # The file's last line, which was not cut.
                piece, rest = f"{piece} {rest}", ""
        yield piece
    if rest:
        yield rest
