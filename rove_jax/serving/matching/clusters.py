"""Finding the nearest of many unit vectors by looking only in the nearest clusters."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rove_jax.serving.matching.rows import sparse_rows
from rove_jax.serving.neighbors import best_products, highest, unit
from rove_jax.text.codes import bounds_of

_FEW_VECTORS = 30_000  # Up to this many vectors, the search is exact.
_SEARCHED = 4000  # vectors a query, beyond that
_SAMPLE, _ITERATIONS = 32, 4  # k-means: vectors a cluster, and passes over them


class Clusters(NamedTuple):
    centroids: np.ndarray  # (clusters, dim)
    members: np.ndarray  # (vectors,) positions, cluster by cluster
    bounds: np.ndarray  # (clusters + 1,) in `members`

    def nearest(self, queries: np.ndarray, vectors: np.ndarray, count: int) -> csr_array:
        """A (queries, all) matrix with about `count` of the highest cosines in each row.

        `queries` is (queries, dim), and a zero one finds nothing. `vectors` are the (all, dim)
        ones that were clustered.
        """
        asked = np.flatnonzero(queries.any(axis=1))
        search = self._search if len(self.centroids) else best_products
        cosines, found = search(queries[asked], vectors, count)
        counts = np.zeros(len(queries), int)
        counts[asked] = np.count_nonzero(found >= 0, axis=1)
        return sparse_rows(cosines[found >= 0], found[found >= 0], counts, len(vectors))

    def _search(
        self, queries: np.ndarray, vectors: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(queries, up to count) cosines and positions; -1 where the clusters hold too few."""
        sizes = np.diff(self.bounds)
        probes = min(math.ceil(max(_SEARCHED, 4 * count) / sizes.mean()), len(sizes))
        chosen = best_products(queries, self.centroids, probes)[1].ravel()
        each = min(count, sizes.max())
        cosines = np.full((len(chosen), each), -np.inf, np.float32)
        found = np.full((len(chosen), each), -1, np.int32)
        order = chosen.argsort(kind="stable")
        edges = np.flatnonzero(np.diff(chosen[order], prepend=-1, append=-1))
        for start, end in itertools.pairwise(edges.tolist()):
            rows, cluster = order[start:end], chosen[order[start]]
            members = self.members[self.bounds[cluster] : self.bounds[cluster + 1]]
            best, places = best_products(queries[rows // probes], vectors[members], each)
            cosines[rows, : len(members)], found[rows, : len(members)] = best, members[places]
        shape = len(queries), probes * each
        best, places = highest(cosines.reshape(shape), min(count, shape[1]))
        found = np.take_along_axis(found.reshape(shape), places, axis=1)
        return best, np.where(best > -np.inf, found, -1)


def cluster(vectors: np.ndarray) -> Clusters:
    """Spherical k-means of (all, dim) unit vectors, less any zero ones. A few get no clusters."""
    wanted = np.flatnonzero(vectors.any(axis=1))
    if len(vectors) <= _FEW_VECTORS or not len(wanted):
        return Clusters(vectors[:0], wanted[:0], bounds_of(wanted[:0]))
    count = math.isqrt(len(wanted))
    sample = vectors[np.random.default_rng(0).permutation(wanted)[: _SAMPLE * count]]
    centroids, ones = sample[:count], np.ones(len(sample), int)
    for _ in range(_ITERATIONS):
        homes = best_products(sample, centroids, 1)[1].ravel()
        centroids = unit(sparse_rows(ones, homes, ones, count).T @ sample)
    homes = best_products(vectors, centroids, 1)[1][wanted, 0]
    sizes = np.bincount(homes, minlength=count)
    members = wanted[homes.argsort(kind="stable")]
    return Clusters(centroids[sizes > 0], members, bounds_of(sizes[sizes > 0]))
