"""Grouping the texts of one list that stand for the same thing."""

import re
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from rove_jax.serving.matching.candidates import Candidates
from rove_jax.serving.matching.linkage import complete_linkage
from rove_jax.serving.matching.rows import best_first, sparse_rows
from rove_jax.serving.matching.scoring import Evidence, evidence
from rove_jax.serving.matching.shortlists import in_like_words, shortlists
from rove_jax.serving.progress import progress_bar
from rove_jax.text.tokenize import number_words

_CONFLICT = 0.28  # the share of its score that a pair in conflict loses
_MISSPELLING = 0.4  # A word that is found this well is at worst misspelt.
_OTHER_WORD = 2  # It takes this many other letters to make another word.
_LINKS = 12  # kept for each text
_RESULTS = 3  # A shortlist for this many results is a few times longer than the links.
_TEXTS_AT_ONCE = 25_000
_LETTER = re.compile(r"\D")
_NUMBER = re.compile(r"\d+(?:[.,:/]\d+)*")


class PairScores:
    """The score of a match, made the same from both sides and wary of near namesakes.

    What only one text has was perhaps left out of the other. But if each has a word or a number
    that the other lacks, they are in conflict, as two people at one address are.
    """

    def __init__(self, among: Candidates, meaning: float) -> None:
        self._profile, self._meaning = among.profile, meaning
        words, holds = among.frequencies.word_numbers, (among.profile.bags > 0).astype(np.float32)
        self._letters = holds @ _parts(words, _LETTER)
        self._numbers = (holds @ _parts(words, _NUMBER)).sign()

    def __call__(self, first: np.ndarray, second: np.ndarray, floor: float) -> np.ndarray:
        """For (pairs,) distinct texts. A pair that cannot reach `floor` gets 0, for less work."""
        forth, scores = self._evidence(first, second), np.zeros(len(first), np.float32)
        at_most = forth._replace(words=np.ones_like(scores)).scores(self._meaning)
        kept = np.flatnonzero(at_most >= np.float32(floor))
        first, second, forth = first[kept], second[kept], Evidence(*(x[kept] for x in forth))
        back = self._evidence(second, first)
        unfound = 1 - np.maximum(forth.weakest_word, back.weakest_word) / _MISSPELLING
        # A lost or stray space leaves words unfound on both sides, but changes no letter.
        words_differ = np.minimum(unfound, _unshared(self._letters, first, second) / _OTHER_WORD)
        numbers_differ = _unshared(self._numbers, first, second) > 0
        alike = forth._replace(words=np.maximum(forth.words, back.words)).scores(self._meaning)
        scores[kept] = alike * (1 - _CONFLICT * np.maximum(words_differ, numbers_differ))
        return scores

    def _evidence(self, asked: np.ndarray, offered: np.ndarray) -> Evidence:
        order = asked.argsort(kind="stable")
        found = evidence(self._profile, self._profile, asked[order], offered[order])
        return Evidence(*np.stack(found)[:, order.argsort()])


def _parts(words: Iterable[str], pattern: re.Pattern[str]) -> csr_array:
    """(words, distinct parts) counts of what the pattern finds in each word."""
    found = list(map(pattern.findall, words))
    parts, columns = number_words([part for some in found for part in some])
    return sparse_rows(np.ones(len(columns)), columns, np.array(list(map(len, found))), len(parts))


def _unshared(counts: csr_array, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(pairs,) how much of (texts, parts) `counts` the smaller text has that the other lacks."""
    ours, theirs = counts[first], counts[second]
    return np.minimum(ours.sum(axis=1), theirs.sum(axis=1)) - ours.minimum(theirs).sum(axis=1)


def group_duplicates(
    among: Candidates, threshold: float, meaning: float, progress: bool | None
) -> np.ndarray:
    """(texts,) group numbers, in order of first appearance."""
    profile, copies = among.profile, among.copies
    groups, counts = np.arange(len(profile.vectors)), np.diff(copies.bounds)
    if profile.bags.nnz:
        score = PairScores(among, meaning)

        def are_alike(first: np.ndarray, second: np.ndarray) -> bool:
            return bool((score(first, second, threshold) >= np.float32(threshold)).all())

        links = _links(among, score, threshold, progress)
        is_crowded = np.bincount(links[:, 0], minlength=len(groups)) == _LINKS
        groups = complete_linkage(links, counts, is_crowded, are_alike)
    # Each copy of a text with no words stays apart: two empty cells are no sign of one thing.
    labels = np.empty(len(among), np.int64)
    has_words = (profile.sizes > 0).repeat(counts)
    labels[copies.positions] = np.where(has_words, groups.repeat(counts), -1 - copies.positions)
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers]


def _links(
    among: Candidates, score: PairScores, threshold: float, progress: bool | None
) -> np.ndarray:
    """(links, 2) distinct texts and their nearest duplicates, best first."""
    profile, links, merits = among.profile, [], []
    with progress_bar(progress, len(profile.vectors), "Comparing") as advance:
        words = in_like_words(profile, profile, among.index)
        for start in range(0, len(profile.vectors), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            vectors = profile.vectors[part]
            pairs = np.stack(shortlists(words[part], vectors, profile, among.index, _RESULTS))
            pairs[0] += start
            pairs = pairs[:, pairs[0] != pairs[1]]
            scores = score(pairs[0], pairs[1], threshold)
            good = np.flatnonzero(scores >= np.float32(threshold))
            best = good[best_first(pairs[0, good], scores[good], _LINKS)]
            links.append(pairs.T[best])
            merits.append(scores[best])
            advance(len(vectors))
    return np.concatenate(links)[(-np.concatenate(merits)).argsort(kind="stable")]
