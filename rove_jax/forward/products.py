"""NumPy's dense and sparse products, arranged for the sizes that serving meets."""

from typing import NamedTuple

import numpy as np

_FEW_ROWS = 8
_SMALL_PRODUCT = 500_000  # multiplications
_MOST_GATHERED = 8_000_000  # numbers


def rows_at_once(inputs: int, outputs: int) -> int:
    """The most rows for which BLAS keeps a product on the calling thread.

    After a larger one its own threads spin for a while, and take the cores from ours.
    """
    return _SMALL_PRODUCT // max(inputs * max(outputs, 2), 1)


def small_products(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """(rows, inputs) @ (..., inputs, outputs), `rows_at_once` at a time."""
    rows = rows_at_once(*kernel.shape[-2:])
    if not _FEW_ROWS <= rows < len(x):
        return x @ kernel
    whole = len(x) - len(x) % rows
    result = np.empty((*kernel.shape[:-2], len(x), kernel.shape[-1]), np.float32)
    stacks = result[..., :whole, :].reshape(*kernel.shape[:-2], -1, rows, kernel.shape[-1])
    np.matmul(x[:whole].reshape(-1, rows, x.shape[1]), kernel[..., None, :, :], out=stacks)
    np.matmul(x[whole:], kernel, out=result[..., whole:, :])
    return result


def sum_runs(
    table: np.ndarray, rows: np.ndarray, weights: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """(runs, width) sums of a table's (some,) rows by weight, between (runs + 1,) bounds."""
    import scipy.sparse  # It takes longer to import than NumPy, and a few texts do without it.

    return scipy.sparse.csr_array((weights, rows, bounds), (len(bounds) - 1, len(table))) @ table


class Counts(NamedTuple):
    """A sparse (words, size) matrix."""

    columns: np.ndarray  # (some,)
    is_set: np.ndarray  # bool (some,)
    bounds: np.ndarray  # (words + 1,) between one word's columns and the next's
    size: int

    def times(self, table: np.ndarray) -> np.ndarray:
        """(words, width), from a (size, width) table.

        Rows are added in order, so that a word's sum has the same bits in any batch.
        """
        used = self.is_set.nonzero()[0]
        columns, bounds = self.columns[used], used.searchsorted(self.bounds)
        if len(used) * table.shape[1] > _MOST_GATHERED:
            return sum_runs(table, columns, np.ones(len(used), np.float32), bounds)
        sizes = bounds[1:] - bounds[:-1]
        sums = np.empty((len(sizes), table.shape[1]), np.float32)
        for size in set(sizes.tolist()):
            alike = (sizes == size).nonzero()[0]
            rows = columns.take(bounds[alike] + np.arange(size)[:, None])
            sums[alike] = np.add.reduce(table.take(rows, axis=0))
        return sums

    def dense(self) -> np.ndarray:
        words = len(self.bounds) - 1
        cells = np.arange(0, words * self.size, self.size).repeat(np.diff(self.bounds))
        counts = np.bincount((cells + self.columns)[self.is_set], minlength=words * self.size)
        return counts.astype(np.float32).reshape(words, self.size)
