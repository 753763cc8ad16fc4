"""Candidates as one .npz file of plain arrays. The archive has a checksum for each."""

import dataclasses
import itertools
import typing
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array

from rove_jax.errors import RoveError
from rove_jax.io.atomic import replacing
from rove_jax.io.paths import PathName, as_path
from rove_jax.serving.matching.candidates import Candidates, check_fingerprint
from rove_jax.serving.model_folder import reading
from rove_jax.text.codes import bounds_of, lengths_of

FORMAT = 1
"""It changes with anything that the stored arrays depend on, such as the weights of words."""

_MARK = "rove_candidates_format"
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def write_candidates(candidates: Candidates, path: PathName) -> None:
    """Older candidates at `path` are replaced; anything else is left alone."""
    place = as_path(path)
    if place.exists() and (place.is_dir() or not _may_replace(place)):
        raise RoveError(f"{path} holds something other than candidates; choose another name.")
    arrays: dict[str, Any] = {_MARK: FORMAT}
    for field in dataclasses.fields(candidates):
        arrays.update(_arrays(field.name, getattr(candidates, field.name)))
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_candidates(path: PathName, fingerprint: str) -> Candidates:
    with as_path(path).open("rb") as file, reading(path):
        if not _is_ours(file):
            raise RoveError(f"{path} is not a whole file of saved candidates.")
        file.seek(0)
        arrays = np.load(file, allow_pickle=False)
        if arrays[_MARK] != FORMAT:
            raise RoveError(
                f"{path} was saved by another version of rove-jax. Make the candidates again."
            )
        check_fingerprint(arrays["fingerprint"].item(), fingerprint)
        return _restored(Candidates, "", arrays)


def _is_ours(file: IO[bytes]) -> bool:
    return zipfile.is_zipfile(file) and f"{_MARK}.npy" in zipfile.ZipFile(file).namelist()


def _may_replace(place: Any) -> bool:
    with place.open("rb") as file:
        return not file.read(1) or _is_ours(file)


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        for field, part in value._asdict().items():  # type: ignore[attr-defined]
            yield from _arrays(f"{name}.{field}", part)
    elif isinstance(value, csr_array):
        yield from ((f"{name}.{part}", getattr(value, part)) for part in _SPARSE_PARTS)
    elif isinstance(value, list | dict):  # Strings, which a dict numbers in order.
        yield f"{name}.utf8", np.frombuffer("".join(value).encode(errors="surrogatepass"), np.uint8)
        yield f"{name}.bounds", bounds_of(lengths_of(list(value)))
    else:
        yield name, value


def _restored(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `_arrays`, led by the types that our own classes declare."""
    if kind is np.ndarray:
        return arrays[name]
    if kind in (int, str):
        return arrays[name].item()
    if kind is csr_array:
        *parts, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
        matrix = csr_array(tuple(parts), tuple(shape.tolist()))
        matrix.check_format()  # Compiled code would trust its indices.
        return matrix
    if container := typing.get_origin(kind):
        text = arrays[f"{name}.utf8"].tobytes().decode(errors="surrogatepass")
        strings = [text[a:b] for a, b in itertools.pairwise(arrays[f"{name}.bounds"].tolist())]
        return strings if container is list else dict(zip(strings, itertools.count()))
    fields = typing.get_type_hints(kind).items()
    return kind(*(_restored(part, f"{name}.{key}".lstrip("."), arrays) for key, part in fields))
