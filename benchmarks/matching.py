"""Matching at scale: 100,000 careless copies of names with addresses, among a million."""

import numpy as np

from rove_jax.serving.embedder import Embedder
from rove_jax.serving.matching import MEANING
from rove_jax.serving.matching.candidates import Candidates
from rove_jax.serving.matching.profiles import profile_of
from rove_jax.serving.matching.scoring import Evidence, evidence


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
