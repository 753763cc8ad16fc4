"""Vectors in forms that other programs read."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import orjson

from rove_jax.errors import RoveError
from rove_jax.io.atomic import replacing


def write_word2vec(
    path: str | Path, words: Sequence[str], vectors: np.ndarray, binary: bool
) -> None:
    """Writes distinct words and their (words, dim) vectors in word2vec's text or binary format."""
    for word in words:
        if word.split() != [word]:
            raise RoveError(f"A word2vec key cannot be empty or hold white space: {word[:60]!r}.")
    numbers = " ".join(["%.9g"] * vectors.shape[1])
    with replacing(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4"), strict=True):
            data = vector.tobytes() if binary else (numbers % tuple(vector.tolist())).encode()
            file.write(b"%s %s\n" % (word.encode(), data))


def write_npy(file: IO[bytes], blocks: Iterable[np.ndarray], dim: int) -> None:
    """Streams float32 (rows, dim) blocks into one array. NumPy's header has room for any count."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (0, dim)}
    np.lib.format.write_array_header_1_0(file, header)
    rows = sum(file.write(block.astype("<f4", copy=False).data) for block in blocks) // (4 * dim)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {**header, "shape": (rows, dim)})


def write_json_lines(file: IO[bytes], blocks: Iterable[np.ndarray]) -> None:
    """A line {"vector": [...]} for each row, with the digits that give the same float32 back."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    for block in blocks:
        file.writelines(orjson.dumps({"vector": row}, option=options) for row in block)
