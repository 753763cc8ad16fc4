"""Serving's ways of saving time, each against the plain computation."""

import itertools

import numpy as np
import pytest

import rove_jax
from rove_jax.forward.lists import Lists
from rove_jax.forward.products import Counts
from rove_jax.io.overlap import map_in_threads
from rove_jax.serving import word_cache
from rove_jax.serving.splits import Splitter


@pytest.mark.parametrize("count", [1, 7, 700])
def test_lists_give_the_best_keys_of_each_chosen_list(count):
    rng = np.random.default_rng(count)
    keys = rng.integers(-200, 200, (3000, 97)).astype(np.int16)
    members = np.sort(rng.permuted(np.tile(np.arange(3000), (9, 1)), axis=1)[:, :640])
    queries = rng.integers(-200, 200, (count, 97)).astype(np.float32)
    chosen = rng.integers(-1, 9, (count, 3))
    scores, entries = Lists(members, keys).best(queries, chosen, 4)
    products = queries.astype(float) @ keys.T
    for query, probe in np.ndindex(chosen.shape):
        listed = members[chosen[query, probe]]
        best = listed[(-products[query, listed]).argsort(kind="stable")[:4]]
        if chosen[query, probe] < 0:
            assert np.isneginf(scores[query, probe]).all()
        else:
            assert entries[query, probe].tolist() == best.tolist()
            assert scores[query, probe].tolist() == products[query, best].tolist()


@pytest.mark.parametrize("words", [1, 50, 20_000])
def test_a_words_rows_are_added_in_order_in_a_batch_of_any_size(words):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((300, 96)).astype(np.float32)
    bounds = np.concatenate([[0], rng.integers(0, 40, words).cumsum()])
    columns, is_set = rng.integers(0, 300, bounds[-1]), rng.random(bounds[-1]) < 0.7
    counts = Counts(columns, is_set, bounds, len(table))
    sums, dense = counts.times(table), counts.dense()
    for word, (start, end) in enumerate(itertools.pairwise(bounds[:51])):
        rows = columns[start:end][is_set[start:end]]
        assert np.array_equal(sums[word], sum(table[rows], np.zeros(96, np.float32)))
        assert np.array_equal(dense[word], np.bincount(rows, minlength=300))


def test_splitting_finds_the_best_split_and_sifting_loses_none():
    rng = np.random.default_rng(0)

    def strings(count, longest):
        return ["".join(rng.choice(list("abcdé"), n)) for n in rng.integers(1, longest, count)]

    known = {word: rng.uniform(-12, -3) for word in strings(60, 5)}
    words, bars = strings(400, 9), rng.uniform(-35, -10, 400)

    def score(pieces):
        return sum(known.get(piece, -np.inf) for piece in pieces) - 3 * (len(pieces) - 1)

    def splits(word):
        for cuts in itertools.product([False, True], repeat=len(word) - 1):
            edges = [0, *(np.flatnonzero(cuts) + 1), len(word)]
            yield [word[a:b] for a, b in itertools.pairwise(edges)]

    best = np.array([max(map(score, splits(word))) for word in words])
    splitter = Splitter(known, cost=3)
    for word, bar, expected in zip(words, bars, best, strict=True):
        pieces = [word[a:b] for a, b in splitter.split(word, bar)]
        assert score(pieces) == pytest.approx(expected) if expected > bar else not pieces
    passed = splitter.may_split(words, bars)
    assert 50 < (best > bars).sum() < 350
    assert passed[best > bars].all()
    assert passed[best <= bars].mean() < 0.5


def test_repeated_words_get_the_vectors_that_they_get_text_by_text(english):
    words = ["the", "parcel", "wsa", "not", "their", "tehre", "of", "form", "from", "thepost", "!"]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(words, size)) for size in rng.integers(1, 20, 80)]
    alone = [english.encode(text) for text in texts]
    np.testing.assert_allclose(english.encode(texts), alone, atol=2e-6)


def test_a_full_cache_keeps_the_words_that_keep_coming(english, monkeypatch):
    monkeypatch.setattr(word_cache, "_MOST_BYTES", 100_000)
    model, common, asked = rove_jax.Embedder(english.saved), "whereis my parcl", []
    expected = english.encode(common)

    def noting(self, words):
        asked.extend(word for word in words if word not in self._rows)
        return add(self, words)

    add = word_cache.WordCache._add
    monkeypatch.setattr(word_cache.WordCache, "_add", noting)
    for call in range(20):
        vectors = model.encode([common, *(f"x{call}x{n}" for n in range(40))])
        np.testing.assert_allclose(vectors[0], expected, atol=2e-6)
    model.encode("x0x0")
    assert asked.count("parcl") == asked.count("whereis") == 1
    assert asked.count("x0x0") == 2


def test_threads_keep_the_order_may_nest_and_pass_an_error_on():
    def squares(count):
        return map_in_threads(lambda x: x * x, range(count))

    assert map_in_threads(squares, range(30)) == [[x * x for x in range(n)] for n in range(30)]
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda x: 1 / x, range(-20, 20))
