"""The few candidates that are worth scoring for each query.

Some come by spelling, in two steps: from a query's words to the candidates' words that are like
them, and from the rarest of those to the texts that hold them. Each step reads a bounded number of
postings, so a query costs about the same among any number of candidates. The other candidates are
the nearest by meaning.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array, csr_matrix
from sparse_dot_topn import sp_matmul_topn

from rove_jax.serving.matching.clusters import Clusters, cluster
from rove_jax.serving.matching.profiles import Profile
from rove_jax.serving.matching.rows import only, row_numbers, with_values
from rove_jax.serving.matching.spellings import likeness
from rove_jax.text.codes import bounds_of

_WORDS_BY_NGRAMS, _WORDS_BY_CODE = 5, 8
_WEAK_WORD = 0.35  # A word this much less alike than the best one is not worth its postings.
_TEXTS_BY_WORDS, _TEXTS_BY_MEANING = 16, 8
_FOR_EACH_RESULT = 2  # more texts of both kinds

_WORD_POSTINGS = 800
_TEXT_POSTINGS = (2000, 10_000, 50_000)
# A query goes on to the next budget if more than this share of its weight is still unread,
_UNREAD = 0.15
# unless its best text leads the last on the list by this much for each unit that is.
_CLEAR_LEAD = 0.5
_QUERIES_A_THREAD = 1000


class Index(NamedTuple):
    words_by_ngram: csr_array  # (n-grams, words), in which each word has length 1
    words_by_code: Clusters
    texts_by_word: csr_array  # (words, texts): what the word adds to the text's TF-IDF vector
    texts_by_meaning: Clusters


def index_of(candidates: Profile) -> Index:
    ngrams, bags = _split_by_length(candidates)
    by_code, by_meaning = cluster(candidates.spellings.codes), cluster(candidates.vectors)
    return Index(ngrams.T.tocsr(), by_code, bags.T.tocsr(), by_meaning)


def in_like_words(queries: Profile, candidates: Profile, index: Index) -> csr_array:
    """(queries, the candidates' words): the queries, written in the words most like their own."""
    ngrams, bags = _split_by_length(queries)
    by_ngrams = _search(ngrams, index.words_by_ngram, _WORDS_BY_NGRAMS, _WORD_POSTINGS)[0]
    by_code = index.words_by_code.nearest(
        queries.spellings.codes, candidates.spellings.codes, _WORDS_BY_CODE
    )
    like = by_ngrams.power(2).maximum(with_values(by_code, likeness(by_code.data)))
    best = like.max(axis=1).toarray()
    return bags @ only(like, np.flatnonzero(like.data > _WEAK_WORD * best[row_numbers(like)]))


def shortlists(
    words: csr_array, vectors: np.ndarray, candidates: Profile, index: Index, topn: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted (pairs,) queries and candidates, from `in_like_words` and (queries, dim) vectors."""
    more = _FOR_EACH_RESULT * topn
    spelt = _texts_with(words, index.texts_by_word, _TEXTS_BY_WORDS + more, _TEXT_POSTINGS)
    meant = index.texts_by_meaning.nearest(vectors, candidates.vectors, _TEXTS_BY_MEANING + more)
    indptr = candidates.bags.indptr
    has_words = indptr[meant.indices + 1] > indptr[meant.indices]
    both = spelt + with_values(meant, has_words)  # A sum keeps no zeros.
    both.sort_indices()
    return row_numbers(both), both.indices


def _split_by_length(profile: Profile) -> tuple[csr_array, csr_array]:
    """`ngrams` with rows of length 1, and `bags` times the lengths that those rows had."""
    ngrams, bags = profile.ngrams, profile.bags
    lengths = np.sqrt(with_values(ngrams, ngrams.data**2).sum(axis=1))
    return (
        with_values(ngrams, ngrams.data / lengths[row_numbers(ngrams)]),
        with_values(bags, bags.data * lengths[bags.indices]),
    )


def _texts_with(
    queries: csr_array, postings: csr_array, count: int, budgets: tuple[int, ...]
) -> csr_array:
    """`_search`, again with the next budget for the queries whose result is in doubt."""
    found, unread = _search(queries, postings, count, budgets[0])
    sizes, scores = np.diff(found.indptr), np.pad(found.data, (0, 1))
    best = np.where(sizes > 0, scores[found.indptr[:-1]], 0)
    last = np.where(sizes == count, scores[found.indptr[1:] - 1], 0)
    is_in_doubt = (unread > _UNREAD) & (best - last < _CLEAR_LEAD * unread)
    if len(budgets) == 1 or not is_in_doubt.any():
        return found
    sure, doubted = np.flatnonzero(~is_in_doubt), np.flatnonzero(is_in_doubt)
    again = _texts_with(queries[doubted], postings, count, budgets[1:])
    return scipy.sparse.vstack([found[sure], again], "csr")[np.append(sure, doubted).argsort()]


def _search(
    queries: csr_array, postings: csr_array, count: int, budget: int
) -> tuple[csr_array, np.ndarray]:
    """Each row's `count` best products, best first, and the (rows,) shares of weight left unread.

    Terms are read until the budget is spent, first those that give most for their postings.
    """
    costs = postings.indptr[queries.indices + 1] - postings.indptr[queries.indices]
    rows, weights = row_numbers(queries), queries.data**2
    order = np.lexsort((costs / weights, rows))
    spent = bounds_of(costs[order])
    is_read = spent[:-1] - spent[queries.indptr[rows]] < budget
    unread, whole = (
        np.bincount(rows, x, queries.shape[0]) for x in (weights[order] * ~is_read, weights)
    )
    found = _best_products(only(queries, order[is_read]), postings, count)
    return found, unread / np.where(whole > 0, whole, 1)


def _best_products(queries: csr_array, postings: csr_array, count: int) -> csr_array:
    threads = min(os.cpu_count() or 1, queries.shape[0] // _QUERIES_A_THREAD + 1)
    operands = csr_matrix(queries), csr_matrix(postings), count
    # OpenMP's threads would hang a later fork, but they end with the thread that started them.
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(sp_matmul_topn, *operands, threshold=0, sort=True, n_threads=threads)
    return csr_array(found.result())
