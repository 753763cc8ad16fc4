"""A model's arrays as the bytes of a safetensors file, at full size or compact."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy

# A compact file keeps these tables as small whole numbers, with a scale for each row and column.
_COMPACT_BITS = {"params.meanings": 4, "params.cues": 4, "params.ngrams": 8}
_MEMBERS = "index.members"
_LONG_GAP = 255


def encode_weights(arrays: Mapping[str, np.ndarray], half: bool, compact: bool) -> bytes:
    stored: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        if name == _MEMBERS:
            stored[f"{name}:gaps"] = _gaps(array, len(arrays["index.row"]))
        elif name == "index.row":
            stored[name] = array.astype(np.min_scalar_type(array.max()))
        elif compact and name in _COMPACT_BITS:
            parts = _quantized(array, _COMPACT_BITS[name])
            stored |= {f"{name}:{part}": value for part, value in parts.items()}
        else:
            stored[name] = array.astype(np.float16) if half or compact else array
    return safetensors.numpy.save({name: np.ascontiguousarray(x) for name, x in stored.items()})


def decode_weights(data: bytes) -> dict[str, np.ndarray]:
    stored, arrays = safetensors.numpy.load(data), {}
    for key, array in stored.items():
        name, _, part = key.partition(":")
        if not part:
            arrays[name] = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        elif part == "gaps":
            places = array.cumsum(dtype=np.int64)[array != _LONG_GAP]
            members = (places % len(stored["index.row"])).astype(np.int32)
            arrays[name] = members.reshape(len(stored["index.centroids"]), -1)
        elif part in ("4bit", "8bit"):
            scales = stored[f"{name}:row_scale"], stored[f"{name}:column_scale"]
            arrays[name] = _restored(array, int(part[0]), *scales)
    return arrays


def _gaps(members: np.ndarray, entries: int) -> np.ndarray:
    """Sorted lists as steps through a (lists, entries) grid. A step of 255 lands on no member."""
    gaps = np.diff((members + entries * np.arange(len(members))[:, None]).ravel(), prepend=0)
    ends = np.cumsum(gaps // _LONG_GAP + 1)
    steps = np.full(ends[-1], _LONG_GAP, np.uint8)
    steps[ends - 1] = gaps % _LONG_GAP
    return steps


def _quantized(table: np.ndarray, bits: int) -> dict[str, np.ndarray]:
    column_scale = np.sqrt(np.mean(table**2, axis=0)) + np.float32(1e-12)
    table, middle = table / column_scale, (2**bits - 1) / 2
    # With 16 levels, clipping a row's few largest values costs less than coarser steps would.
    reach = np.abs(table).max(axis=1, keepdims=True) * (0.82 if bits == 4 else 1)
    row_scale = np.maximum(reach / middle, 1e-4).astype(np.float16)
    levels = np.rint(table / row_scale + middle).clip(0, 2 * middle).astype(np.uint8)
    if bits == 4:
        levels = np.pad(levels, [(0, 0), (0, table.shape[1] % 2)])
        first, second = np.split(levels, 2, axis=1)
        levels = first | second << 4
    return {f"{bits}bit": levels, "row_scale": row_scale, "column_scale": column_scale}


def _restored(
    levels: np.ndarray, bits: int, row_scale: np.ndarray, column_scale: np.ndarray
) -> np.ndarray:
    if bits == 4:
        levels = np.concatenate([levels & 15, levels >> 4], axis=1)[:, : len(column_scale)]
    table = levels - np.float32((2**bits - 1) / 2)
    table *= row_scale.astype(np.float32)
    table *= column_scale
    return table
