"""Word vectors in the word2vec (text or binary) and GloVe formats."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np

from rove_jax.errors import RoveError
from rove_jax.io.lines import file_type, open_bytes

_LONGEST_LINE = 1_000_000


def read_vectors(path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each word with its float32 (dim,) vector, in the file's order. Binary files end in .bin."""
    count, found = None, 0
    with open_bytes(path) as stream:
        first = stream.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
        fields = first.split()
        if len(fields) == 2 and all(field.isdigit() for field in fields):
            (count, dim), first = map(int, fields), b""
        else:
            dim = len(fields) - 1
        try:
            if dim < 2 or (count is None and file_type(path) == ".bin"):
                raise ValueError("it does not start with a header or a vector")
            read = _binary(stream, dim) if file_type(path) == ".bin" else _text(first, stream, dim)
            for word, vector in read:
                if not np.isfinite(vector).all():
                    raise ValueError("a number is not finite")
                found += 1
                # The original word2vec tool cuts long words in the middle of a character.
                yield word.decode(errors="replace"), vector
            if count not in (None, found):
                raise ValueError(f"its header promises {count} words")
        except ValueError as error:
            raise RoveError(
                f"{path} is not a whole word2vec or GloVe file: at vector {found + 1}, "
                f"{str(error)[:80]}. Text must be UTF-8, and a binary file's name must end in .bin."
            ) from error


def _text(first: bytes, stream: IO[bytes], dim: int) -> Iterator[tuple[bytes, np.ndarray]]:
    for line in itertools.chain([first], iter(lambda: stream.readline(_LONGEST_LINE), b"")):
        if fields := line.rsplit(None, dim):
            if len(fields) != dim + 1:
                raise ValueError(f"there are {len(fields) - 1} numbers, not {dim}")
            yield fields[0], np.array(fields[1:], np.float32)


def _binary(stream: IO[bytes], dim: int) -> Iterator[tuple[bytes, np.ndarray]]:
    while word := b"".join(
        itertools.takewhile(b" ".__ne__, iter(lambda: stream.read(1), b""))
    ).strip():
        data = stream.read(4 * dim)
        if len(data) < 4 * dim:
            raise ValueError("it is cut short")
        yield word, np.frombuffer(data, "<f4")
