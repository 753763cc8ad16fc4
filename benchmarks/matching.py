"""Matching at scale: 100,000 careless copies of names with addresses, among a million."""

import functools
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import rove_jax
from benchmarks.text import paragraphs
from rove_jax.datasets import people
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.matching import MEANING
from rove_jax.serving.matching.candidates import Candidates
from rove_jax.serving.matching.profiles import profile_of
from rove_jax.serving.matching.scoring import Evidence, evidence

CANDIDATES, QUERIES, CHECKED = 1_000_000, 100_000, 3000

Search = Callable[[list[str]], np.ndarray]
"""Gives the (queries,) positions of the best candidates."""


@functools.cache
def _texts() -> tuple[list[str], list[str]]:
    """Queries and candidates. A query's right answer has the same position."""
    persons = people.invent(CANDIDATES, paragraphs())
    return people.written_again(persons[:QUERIES]), list(map(str, persons))


def _rove(candidates: list[str]) -> Search:
    model = rove_jax.load("en")
    among = model.candidates(candidates, progress=False)
    return lambda queries: model.match(queries, among, progress=False).indices[:, 0]


def _tfidf(sizes: tuple[int, int], candidates: list[str]) -> Search:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    vectorizer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=sizes, sublinear_tf=True, dtype=np.float32
    )
    postings = vectorizer.fit_transform(candidates).T.tocsr()

    def search(queries: list[str]) -> np.ndarray:
        best = sp_matmul_topn(vectorizer.transform(queries), postings, 1, n_threads=os.cpu_count())
        return np.ravel(best.argmax(axis=1))

    return search


def _rapidfuzz(candidates: list[str]) -> Search:
    """With `ratio`, its quickest scorer, in bytes, and in blocks of queries that fit in memory."""
    from rapidfuzz import fuzz, process, utils

    plain = list(map(utils.default_process, candidates))

    def best(queries: list[str]) -> np.ndarray:
        asked = list(map(utils.default_process, queries))
        return process.cdist(asked, plain, scorer=fuzz.ratio, dtype=np.uint8, workers=-1).argmax(1)

    return lambda texts: np.concatenate(
        [best(texts[i : i + 1000]) for i in range(0, len(texts), 1000)]
    )


def _timed(
    build: Callable[[list[str]], Search], queries: list[str], candidates: list[str]
) -> tuple[float, float, float, float]:
    """Seconds to index, seconds for all `QUERIES` at the rate of these, top 1, and peak bytes."""
    started = time.perf_counter()
    search = build(candidates)
    built = time.perf_counter()
    right = np.mean(search(queries) == np.arange(len(queries)))
    searching = (time.perf_counter() - built) * QUERIES / len(queries)
    status = Path("/proc/self/status")
    peak = re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0] if status.exists() else "nan"
    return built - started, searching, float(right), 1024 * float(peak)


def speed(rounds: int) -> None:
    """One round, each contestant in a fresh process. The peers get only the first queries."""
    queries, candidates = _texts()
    print(f"\nMatching {QUERIES:,} names with addresses among {CANDIDATES:,}")
    contestants: dict[str, tuple[Callable[[list[str]], Search], int]] = {
        "RoVe": (_rove, QUERIES),
        "TF-IDF of 2- to 4-grams": (functools.partial(_tfidf, (2, 4)), 1000),
        "TF-IDF of 3-grams": (functools.partial(_tfidf, (3, 3)), 2000),
        "rapidfuzz cdist": (_rapidfuzz, 1000),
    }
    totals = []
    for name, (build, count) in contestants.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            run = pool.submit(_timed, build, queries[:count], candidates)
            indexing, searching, right, peak = run.result()
        totals.append(indexing + searching)
        print(
            f"  {name:<26}index {indexing:4.0f} s  search {searching:5.0f} s  peak "
            f"{peak / 1e9:.1f} GB  top 1 {right:.1%} of {count:>7,}  {totals[-1] / totals[0]:.1f}x",
            flush=True,
        )


def shortlists(rounds: int) -> None:
    model, (queries, candidates) = rove_jax.load("en"), _texts()
    among, queries = model.candidates(candidates), queries[:CHECKED]
    print(f"\nTop 1 of {CHECKED:,} queries among {CANDIDATES:,}")
    for name, found in [
        ("shortlists", model.match(queries, among).indices[:, 0]),
        ("every candidate", exhaustive(model, queries, among)),
    ]:
        print(f"  {name:<26}{np.mean(found == np.arange(CHECKED)):.2%}")


def duplicates(rounds: int) -> None:
    """Against TF-IDF with connected components, the usual way."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.metrics.cluster import pair_confusion_matrix
    from sparse_dot_topn import sp_matmul_topn

    from rove_jax.evaluation.tfidf import Tfidf

    persons, copied = people.invent(10_000, paragraphs()), (2500, 1000, 300)
    texts, truth = list(map(str, persons)), list(range(len(persons)))
    for seed, count in enumerate(copied):
        texts += people.written_again(persons[:count], seed)
        truth += range(count)
    model, vectors = rove_jax.load("en"), Tfidf(texts).encode(texts)
    among, near = model.candidates(texts), sp_matmul_topn(vectors, vectors.T, 10)
    print(f"\nPairs of duplicates among {len(texts):,} names with addresses")
    for threshold in (0.4, 0.5, 0.6, 0.7, 0.8, 0.9):
        line = f"  at {threshold}"
        for name, groups in [
            ("RoVe", model.deduplicate(among, threshold=threshold)),
            ("TF-IDF", connected_components(near >= threshold, directed=False)[1]),
        ]:
            (_, wrong), (missed, right) = pair_confusion_matrix(truth, groups)
            precision, recall = right / (right + wrong), right / (right + missed)
            line += f"   {name}: precision {precision:.2f}, recall {recall:.2f}"
        print(line)


def exhaustive(model: Embedder, queries: list[str], among: Candidates) -> np.ndarray:
    """(queries,) positions of the best of all candidates, with no shortlist.

    The costly evidence of words is skipped only where its highest value could not win.
    """
    vectors, theirs = model.encode(queries, normalize=True), among.profile
    ours, _ = profile_of(queries, vectors, model.saved, among.frequencies)
    reached, best = model.match(queries, among).scores[:, 0], []
    for start in range(0, len(queries), 32):
        part = slice(start, start + 32)
        by_ngrams = theirs.bags @ (theirs.ngrams @ (ours.bags[part] @ ours.ngrams).T.toarray())
        by_meaning = (theirs.vectors @ vectors[part].T).clip(0)
        at_most = Evidence(by_ngrams, np.ones(1, "f"), np.ones(1, "f"), by_meaning).scores(MEANING)
        rivals = (at_most >= reached[part] - 1e-4) & (theirs.sizes > 0)[:, None]
        for query, is_rival in enumerate(rivals.T, start):
            offered = np.flatnonzero(is_rival)
            scores = evidence(ours, theirs, np.full(len(offered), query), offered).scores(MEANING)
            best.append(offered[scores.argmax()])
    return among.copies.positions[among.copies.bounds[best]]
