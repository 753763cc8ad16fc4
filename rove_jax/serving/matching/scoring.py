"""The three kinds of evidence that a query and a candidate are the same thing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rove_jax.io.overlap import in_threads
from rove_jax.serving.matching.profiles import Profile
from rove_jax.serving.matching.rows import row_numbers
from rove_jax.serving.matching.spellings import likeness
from rove_jax.serving.packing import blocks, fill_rows
from rove_jax.text.codes import bounds_of, ranges

_WORDS = 0.4  # of spelling's share in a score; n-grams have the rest
_SAME_START = 0.5  # What a word gets for an initial, an abbreviation or a longer form of itself.
_DECIMALS = 5  # Rounding noise would break ties, and keep equal texts just under 1.
_RUN_WORDS, _BLOCK_WORDS, _BLOCK_RUNS = 4096, 16_384, 256


class Evidence(NamedTuple):
    """Each is (pairs,), from 0 to 1."""

    ngrams: np.ndarray  # the cosine of the TF-IDF vectors
    words: np.ndarray  # how well the query's words are found in the candidate
    weakest_word: np.ndarray  # how well the worst of them is
    meaning: np.ndarray  # the cosine of the text vectors

    def scores(self, meaning: float) -> np.ndarray:
        spelling = (1 - _WORDS) * self.ngrams + _WORDS * self.words
        return ((1 - meaning) * spelling + meaning * self.meaning).round(_DECIMALS)


def evidence(
    queries: Profile, candidates: Profile, asked: np.ndarray, offered: np.ndarray
) -> Evidence:
    """For the (pairs,) queries `asked` and candidates `offered`, all of which have words.

    Consecutive pairs of one query form a run, and runs of about one length are compared as a block.
    """
    found = np.empty((len(Evidence._fields), len(asked)), np.float32)
    indptr = candidates.bags.indptr
    word_bounds = bounds_of(indptr[offered + 1] - indptr[offered])
    is_first = np.diff(asked, prepend=-1) | np.diff(word_bounds[:-1] // _RUN_WORDS, prepend=-1)
    runs = np.append(np.flatnonzero(is_first), len(asked))
    counts = np.diff(runs)

    def compare(chosen: np.ndarray) -> None:
        pairs, own = ranges(runs[chosen], counts[chosen]), asked[runs[chosen]]
        block = queries, candidates, own, offered[pairs], counts[chosen]
        found[:, pairs] = _by_ngrams(*block), *_by_words(*block), _by_meaning(*block)

    in_threads(compare, _blocks(np.diff(word_bounds[runs])))
    return Evidence(*found.clip(0, 1))


def _blocks(lengths: np.ndarray) -> Iterator[np.ndarray]:
    for block in blocks(lengths, lambda words: min(_BLOCK_WORDS // words + 1, _BLOCK_RUNS)):
        yield block.passages


# Each of these takes (runs,) queries, and (pairs,) candidates of which each run has (runs,) counts.


def _by_ngrams(
    queries: Profile, candidates: Profile, own: np.ndarray, offered: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    asking = queries.bags[own] @ queries.ngrams
    # A table of the queries' weights, with a column for each n-gram that one of them holds.
    held = np.unique(asking.indices)
    column = np.zeros(asking.shape[1], np.int32)
    column[held] = np.arange(1, len(held) + 1)
    table = np.zeros((len(own), len(held) + 1), np.float32)
    table[row_numbers(asking), column[asking.indices]] = asking.data

    bags = candidates.bags[offered]
    words = candidates.ngrams[bags.indices]
    run_sizes = np.diff(words.indptr[bags.indptr[bounds_of(counts)]])
    cells = column.take(words.indices)
    cells += np.arange(0, table.size, table.shape[1], dtype=np.int32).repeat(run_sizes)
    products = csr_array((words.data, cells, words.indptr), (bags.nnz, table.size)) @ table.ravel()
    return np.add.reduceat(products * bags.data, bags.indptr[:-1])


def _by_words(
    queries: Profile, candidates: Profile, own: np.ndarray, offered: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    asking, bags = queries.shares[own], candidates.bags[offered]
    sizes = np.diff(asking.indptr)
    sought, shares = (fill_rows(x, sizes, sizes.max()) for x in (asking.indices, asking.data))
    # A short run repeats its last word, which changes no maximum.
    bounds = bags.indptr[bounds_of(counts)]
    width = np.diff(bounds).max()
    words = bags.indices[np.minimum(bounds[:-1, None] + np.arange(width), bounds[1:, None] - 1)]

    ours, theirs = queries.spellings, candidates.spellings
    codes = ours.codes.take(sought, axis=0)
    cosines = theirs.codes.take(words, axis=0) @ np.ascontiguousarray(codes.swapaxes(1, 2))
    differences = theirs.starts[words][:, :, None] ^ ours.starts[sought][:, None]
    differences &= theirs.masks[words][:, :, None]
    differences &= ours.masks[sought][:, None]

    run = np.arange(len(own)).repeat(counts)
    firsts = run * width + bags.indptr[:-1] - bounds[run]
    nearest = np.maximum.reduceat(cosines.reshape(words.size, -1), firsts)
    begins_alike = np.minimum.reduceat(differences.reshape(words.size, -1), firsts) == 0
    # A number has no code, and begins like no word but itself.
    by_start = np.where(codes.any(axis=-1), np.float32(_SAME_START), 1)[run] * begins_alike
    found, shares = np.maximum(likeness(nearest), by_start), shares[run]
    return (found * shares).sum(axis=1), found.min(axis=1, where=shares > 0, initial=1)


def _by_meaning(
    queries: Profile, candidates: Profile, own: np.ndarray, offered: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    ours = queries.vectors.take(own.repeat(counts), axis=0)
    return np.einsum("pd,pd->p", ours, candidates.vectors.take(offered, axis=0))
