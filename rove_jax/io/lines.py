"""Text files, plain or compressed."""

import contextlib
import glob
import io
import itertools
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO

from etils import epath
from xopen import xopen

from rove_jax.config import check_encoding
from rove_jax.errors import RoveError
from rove_jax.text.batching import MAX_TEXT_CHARACTERS

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

STDIN = "-"
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


def file_type(path: str) -> str:
    """The ending that tells what a file holds: ".csv" for "Data.CSV.gz"."""
    name = PurePath(path.lower())
    return PurePath(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def find_files(pattern: str) -> list[str]:
    """The files that a path, a folder or a glob stands for, in order. Hidden ones are left out."""
    pattern = os.path.expanduser(pattern)
    path = epath.Path(pattern)
    if path.is_dir():
        visible = sorted(str(entry) for entry in path.iterdir() if not entry.name.startswith("."))
        return [file for entry in visible for file in find_files(entry)]
    if path.exists():
        return [pattern]
    if "://" in pattern:
        matches = list(map(str, path.parent.glob(path.name)))
    else:
        matches = [match for match in glob.glob(pattern, recursive=True) if os.path.exists(match)]
    return list(dict.fromkeys(file for match in sorted(matches) for file in find_files(match)))


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """The decompressed bytes of a file, or of standard input for "-"."""
    try:
        with contextlib.ExitStack() as stack:
            opened = sys.stdin.buffer if path == STDIN else epath.Path(path).open("rb")
            raw = opened if path == STDIN else stack.enter_context(opened)
            yield stack.enter_context(xopen(raw, "rb", threads=0))
    except (OSError, EOFError, lzma.LZMAError, zlib.error, ZstdError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise RoveError(f"Cannot read {path}: {cause}.") from error


def read_pieces(path: str, encoding: str, size: int) -> Iterator[str]:
    """Lines with their "\\n", in pieces of at most `size` characters. Only CR and LF end a line."""
    check_encoding(encoding)
    try:
        with open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, encoding)
            first = text.readline(size).removeprefix("\ufeff")
            # UTF-16 without its mark can be valid UTF-8, with a zero for every other character.
            if first.count("\0") > max(1, len(first) / 3) or first.endswith("\0\n"):
                raise UnicodeError("it is full of zero bytes")
            yield from itertools.chain(filter(None, [first]), iter(lambda: text.readline(size), ""))
    except UnicodeError as error:
        raise RoveError(
            f"{path} is not {encoding} text. Give its encoding with --encoding, such as cp1251 "
            "(Russian), cp1254 (Turkish), cp1252 (Western) or utf-16."
        ) from error


def read_whole_lines(path: str, encoding: str = "utf-8") -> Iterator[str]:
    """Each line with its "\\n". An overlong one is refused before it is all in memory."""
    for number, line in enumerate(read_pieces(path, encoding, MAX_TEXT_CHARACTERS + 2), 1):
        if len(line) > MAX_TEXT_CHARACTERS + 1:
            raise RoveError(
                f"Line {number} of {path} is longer than the limit of {MAX_TEXT_CHARACTERS:,} "
                "characters. Split it into paragraphs."
            )
        yield line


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
