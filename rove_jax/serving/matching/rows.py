"""Choosing within the rows of ragged data, without a loop over the rows."""

import numpy as np
from scipy.sparse import csr_array

from rove_jax.text.codes import bounds_of


def sparse_rows(
    values: np.ndarray, columns: np.ndarray, counts: np.ndarray, width: int
) -> csr_array:
    """A float32 matrix whose rows take the next of (rows,) `counts` of the (items,) values."""
    bounds = bounds_of(counts)
    # SciPy would keep 64-bit indices, which take twice the memory and slow its products.
    kind = np.int32 if bounds[-1] < 2**31 else np.int64
    parts = values.astype(np.float32), columns.astype(kind), bounds.astype(kind)
    return csr_array(parts, (len(counts), width))


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The same cells, holding other (items,) values."""
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def row_numbers(matrix: csr_array) -> np.ndarray:
    """(items,) the row of each stored value."""
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def ranks(rows: np.ndarray) -> np.ndarray:
    """Each item's place in its row, for sorted (items,) rows: [4, 4, 7] gives [0, 1, 0]."""
    return np.arange(len(rows)) - rows.searchsorted(rows)


def best_first(rows: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` best among (items,), by row. Ties keep their order."""
    order = np.lexsort((-merits, rows))
    return order[ranks(rows[order]) < count]


def only(matrix: csr_array, places: np.ndarray) -> csr_array:
    """The matrix with only the stored values at (some,) places, which are in order of row."""
    counts = np.bincount(row_numbers(matrix)[places], minlength=matrix.shape[0])
    return sparse_rows(matrix.data[places], matrix.indices[places], counts, matrix.shape[1])
