"""Text as NumPy arrays of code points, so that no hot path loops over characters."""

from collections.abc import Callable, Sequence

import numpy as np

SPACE = ord(" ")


def to_codes(text: str) -> np.ndarray:
    """int32 (characters,), read-only. Lone surrogates pass through."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def to_text(codes: np.ndarray) -> str:
    """The inverse of `to_codes`."""
    return codes.astype("<i4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


def lengths_of(strings: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(len, strings), np.int64, len(strings))


def join(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The codes of all texts with a space after each, and the (texts + 1,) bounds between them."""
    return to_codes(" ".join([*texts, ""])), bounds_of(lengths_of(texts) + 1)


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths start, then where the last ends: [2, 3] gives [0, 2, 5]."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Ranges end to end: starts [7, 1] and lengths [2, 3] give [7, 8, 1, 2, 3]."""
    bounds = bounds_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


class CharacterTable:
    """A function of one character, applied to whole arrays of codes.

    Each character is worked out when first seen, since doing all of Unicode would add a second
    to start-up. Threads may race to fill an entry, but they write the same value.
    """

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        # Entries hold the complement, so that zero means "not seen yet". The last one stays zero.
        self._complements = np.zeros(1, np.int32)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """int32 (characters,): the function's values, which must not be negative."""
        table = self._complements
        found = table.take(codes, mode="clip")
        if np.count_nonzero(found) < found.size:
            new = np.bincount(codes[found == 0]).nonzero()[0].tolist()
            if (missing := new[-1] + 2 - len(table)) > 0:
                table = np.concatenate([table, np.zeros(missing, np.int32)])
            table[new] = [~int(self._function(chr(code))) for code in new]
            self._complements, found = table, table.take(codes)
        return np.invert(found, out=found)
