"""Finding each query's best candidates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.serving.matching import MEANING
from rove_jax.serving.matching.candidates import Candidates, Copies, check_fingerprint
from rove_jax.serving.matching.profiles import Frequencies, Profile, profile_of
from rove_jax.serving.matching.rows import best_first, ranks
from rove_jax.serving.matching.scoring import evidence
from rove_jax.serving.matching.shortlists import in_like_words, index_of, shortlists
from rove_jax.serving.neighbors import best_products, unit
from rove_jax.serving.progress import progress_bar
from rove_jax.serving.saved import SavedModel
from rove_jax.text.batching import as_texts, chunks
from rove_jax.text.codes import bounds_of, ranges
from rove_jax.text.tokenize import number_words

NO_MATCH = -1
_CHUNK_CHARACTERS = 2_000_000


class Matches(NamedTuple):
    indices: np.ndarray  # (queries, topn) positions among the candidates, best first; -1 for none
    scores: np.ndarray  # float32 (queries, topn) from 0 to 1; 0 for none


class Matcher(NamedTuple):
    model: SavedModel
    encode: Callable[[Sequence[str]], Iterator[np.ndarray]]  # gives blocks of unit vectors
    progress: bool | None = None

    def candidates(self, texts: Candidates | Iterable[str]) -> Candidates:
        if isinstance(texts, Candidates):
            check_fingerprint(texts.fingerprint, self.model.fingerprint)
            return texts
        texts = list(as_texts(texts))
        distinct, numbers = number_words(texts)
        copies = Copies(numbers.argsort(kind="stable"), bounds_of(np.bincount(numbers)))
        with progress_bar(self.progress, len(distinct), "Indexing") as advance:
            profile, frequencies = self._profile(distinct, None, advance)
            index = index_of(profile)
        return Candidates(texts, self.model.fingerprint, copies, frequencies, profile, index)

    def match(
        self, queries: Sequence[str], among: Candidates, topn: int, threshold: float, meaning: float
    ) -> Matches:
        distinct, numbers = number_words(queries)
        found, done = _no_matches(len(distinct), topn), 0
        theirs, index = among.profile, among.index
        with progress_bar(self.progress, len(distinct), "Matching") as advance:
            for chunk in chunks(distinct, _CHUNK_CHARACTERS) if theirs.bags.nnz else ():
                profile, _ = self._profile(chunk, among.frequencies)
                words = in_like_words(profile, theirs, index)
                asked, offered = shortlists(words, profile.vectors, theirs, index, topn)
                scores = evidence(profile, theirs, asked, offered).scores(meaning)
                good = np.flatnonzero(scores >= np.float32(threshold))
                _fill(found, asked[good] + done, offered[good], scores[good], among.copies)
                done += len(chunk)
                advance(len(chunk))
        return Matches(found.indices[numbers], found.scores[numbers])

    def neighbors(
        self, queries: list[str] | np.ndarray, texts: Candidates | Iterable[str], topn: int
    ) -> list[list[tuple[str, float]]]:
        """[(text, score), ...] for each text, or for each of (queries, dim) vectors."""
        among = self.candidates(texts)
        topn = min(topn, max(len(among), 1))
        if isinstance(queries, list):
            found = self.match(queries, among, topn, 0, MEANING)
        else:
            found = _match_vectors(queries, among, topn)
        return [
            [(among.texts[at], score) for at, score in zip(*row, strict=True) if at != NO_MATCH]
            for row in zip(found.indices.tolist(), found.scores.tolist(), strict=True)
        ]

    def _profile(
        self,
        texts: Sequence[str],
        among: Frequencies | None,
        advance: Callable[[int], object] = lambda _: None,
    ) -> tuple[Profile, Frequencies]:
        vectors, done = np.empty((len(texts), self.model.config.dim), np.float32), 0
        for block in self.encode(texts):
            vectors[done : done + len(block)] = block
            done += len(block)
            advance(len(block))
        return profile_of(texts, vectors, self.model, among)


def _match_vectors(queries: np.ndarray, among: Candidates, topn: int) -> Matches:
    """For (queries, dim) vectors, which have no spelling: the scores are exact cosines."""
    found, has_words = _no_matches(len(queries), topn), among.profile.sizes > 0
    count = topn + int(np.count_nonzero(~has_words))
    cosines, offered = best_products(unit(queries), among.profile.vectors, count)
    good = np.nonzero(has_words[offered] & (queries != 0).any(axis=1, keepdims=True))
    _fill(found, good[0], offered[good], cosines[good].clip(-1, 1), among.copies)
    return found


def _no_matches(queries: int, topn: int) -> Matches:
    return Matches(np.full((queries, topn), NO_MATCH), np.zeros((queries, topn), np.float32))


def _fill(
    found: Matches, asked: np.ndarray, offered: np.ndarray, scores: np.ndarray, copies: Copies
) -> None:
    """Enters the best of (pairs,), in which a distinct text stands for all its copies."""
    topn = found.indices.shape[1]
    best = best_first(asked, scores, topn)
    firsts = copies.bounds[offered[best]]
    counts = np.minimum(copies.bounds[offered[best] + 1] - firsts, topn)
    best, positions = best.repeat(counts), copies.positions[ranges(firsts, counts)]
    places = ranks(asked[best])
    fits = places < topn
    cells = asked[best[fits]], places[fits]
    found.indices[cells], found.scores[cells] = positions[fits], scores[best[fits]]
