import collections
import itertools
import math
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, needs_data

import rove_jax
from benchmarks.matching import exhaustive
from rove_jax import RoveError
from rove_jax.datasets import people
from rove_jax.datasets.matching_sets import SETS
from rove_jax.serving.matching import clusters, matcher, scoring, shortlists
from rove_jax.serving.matching.linkage import complete_linkage
from rove_jax.serving.saved import spell_words

PRODUCTS = [
    "Sony DVP-FX820 portable DVD player",
    "Sony DVP-FX850 portable DVD player",
    "Café table, folding",
    "garden hose 15 m",
    "garden hose 1.5 m",
    "wireless keyboard",
    "How do I get my money back?",
]


@pytest.fixture(scope="module")
def persons(english):
    """Their names are the lexicon's rarer words."""
    names = [word.title() for word in english.words[30_000:31_000] if word.isascii()]
    lines = [f"by {a} {b} in {c}" for a, b, c in zip(names, names[1:], names[2:], strict=False)]
    return people.invent(3000, lines)


def plain_scores(model, query, candidates, meaning):
    """The score as docs/matching.md defines it, for texts of lower-case words and numbers."""

    def ngrams(word):
        return [f" {word} "[i : i + n] for n in (2, 3) for i in range(len(word) + 3 - n)]

    def rarity(holders):
        return 1 + math.log((1 + len(candidates)) / (1 + min(holders, len(candidates))))

    def weight(word):
        return 2 if any(map(str.isdigit, word)) else 1

    words = collections.Counter(word for text in candidates for word in set(text.split()))
    grams = collections.Counter(gram for word in words.elements() for gram in set(ngrams(word)))

    def tfidf(text):
        vector = collections.Counter()
        for word in text.split():
            for gram in ngrams(word):
                vector[gram] += weight(word) * rarity(grams[gram])
        return vector, math.hypot(*vector.values())

    def found(one, other):
        if one.isdigit() or other.isdigit():
            return one == other
        saved = model.saved
        a, b = spell_words(saved.params, saved.config, saved.alphabet, [one, other]).hidden
        cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        begins = one[:8].startswith(other[:8]) or other[:8].startswith(one[:8])
        return max(max(2 * cosine - 1, 0) ** 2, 0.5 * begins)

    (ours, length), scores = tfidf(query), []
    shares = [weight(word) * rarity(words[word]) ** 2 for word in query.split()]
    for text in candidates:
        theirs, other_length = tfidf(text)
        by_ngrams = sum(ours[gram] * theirs[gram] for gram in ours) / length / other_length
        best = [max(found(word, other) for other in text.split()) for word in query.split()]
        spelling = 0.6 * by_ngrams + 0.4 * np.average(best, weights=shares)
        scores.append((1 - meaning) * spelling + meaning * max(model.similarity(query, text), 0))
    return scores


@pytest.mark.parametrize("meaning", [0, 0.3, 1])
def test_scores_follow_their_definition(english, monkeypatch, meaning):
    monkeypatch.setattr(scoring, "_RUN_WORDS", 7)
    candidates = ["red garden hose 15", "garden chair", "hose hose reel 150", "mp3 player", "j doe"]
    queries = ["gardn hose 15", "mp4 playr player", "john doe", "zq", "gardening chairs for two"]
    found = english.match(queries, candidates, topn=5, meaning=meaning)
    for query, indices, scores in zip(queries, *found, strict=True):
        expected = np.array(plain_scores(english, query, candidates, meaning))
        assert sorted(indices) == [0, 1, 2, 3, 4]
        np.testing.assert_allclose(scores, expected[indices], atol=1e-4)
        np.testing.assert_allclose(scores, np.sort(expected)[::-1], atol=1e-4)


def test_codes_typos_accents_and_paraphrases_are_found(english):
    queries = [
        "dvpfx850",
        "FX-820 sony",
        "cafe tabel",
        "1.5 m hose",
        "wireles keybaord",
        "a refund",
    ]
    assert english.match(queries, PRODUCTS).indices.ravel().tolist() == [1, 0, 2, 4, 5, 6]
    assert english.most_similar("dvpfx850", 1, candidates=PRODUCTS) == [
        (PRODUCTS[1], english.match("dvpfx850", PRODUCTS).scores[0, 0])
    ]


def test_a_text_matches_itself_at_one(english):
    found = english.match(pd.Series(PRODUCTS), iter(PRODUCTS), topn=2, threshold=1)
    assert found.indices.tolist() == [[row, -1] for row in range(len(PRODUCTS))]
    assert found.scores.tolist() == [[1, 0]] * len(PRODUCTS)


def test_equal_rows_stay_distinct_and_in_order(english):
    candidates = ["lamp", "hose", "lamp", "", "lamps", *["lamp"] * 50, " - "]
    found = english.match(["lamp", "", "hose", "lamp", "?"], candidates, topn=3, threshold=0.4)
    assert found.indices.tolist() == [[0, 2, 5], [-1] * 3, [1, -1, -1], [0, 2, 5], [-1] * 3]
    everything = english.match("lamp", candidates, topn=60).indices[0]
    assert everything.tolist() == [0, 2, *range(5, 55), 4, 1, *[-1] * 6]


@pytest.mark.parametrize("candidates", [[], [""], ["..."], ["7"]])
def test_nothing_to_match(english, candidates):
    assert english.match(["lamp", ""], candidates, threshold=0.5).indices.tolist() == [[-1], [-1]]
    assert english.match([], candidates, topn=3).scores.shape == (0, 3)
    assert english.match([""], candidates).indices.tolist() == [[-1]]
    assert english.deduplicate(candidates).tolist() == [0] * len(candidates)


def test_bad_arguments_are_named(english):
    with pytest.raises(TypeError, match="position 1 is float"):
        english.match("lamp", ["lamp", math.nan])
    for setting in ({"threshold": 80}, {"meaning": math.nan}, {"topn": 0}):
        with pytest.raises(RoveError, match=next(iter(setting))):
            english.match("lamp", ["lamp"], **setting)


@pytest.mark.filterwarnings("ignore:This text is mostly outside")
def test_odd_texts(english):
    texts = ["\ud800", "a\0b", "東京タワー", "🎉", "x" * 100_000, "٣٤٥", "(((", "co2) ("]
    found = english.match(texts, texts)
    assert found.indices.ravel().tolist()[1:] == [1, 2, 3, 4, 5, -1, 7]


def test_long_texts_take_linear_memory(english):
    long = [" ".join(english.words[start:30_000:2]) for start in (0, 1)]
    candidates = english.candidates([*PRODUCTS, *long])
    english.encode(long)
    tracemalloc.start()
    found = english.match([*long, *PRODUCTS], candidates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.indices.ravel().tolist() == [7, 8, *range(7)]
    assert peak < 200e6  # All their words against each other would take 900 MB.


def test_shortlists_keep_the_exhaustive_winner(english, persons, monkeypatch):
    """With the sizes scaled down, so that clusters, every budget and several chunks come in."""
    monkeypatch.setattr(clusters, "_FEW_VECTORS", 500)
    monkeypatch.setattr(clusters, "_SEARCHED", 200)
    monkeypatch.setattr(shortlists, "_TEXT_POSTINGS", (4, 20, 100))
    monkeypatch.setattr(matcher, "_CHUNK_CHARACTERS", 8000)
    among = english.candidates([*map(str, persons), *PRODUCTS, ""])
    queries = people.written_again(persons[:300])
    found = english.match(queries, among).indices[:, 0]
    assert len(among.index.texts_by_meaning.centroids) > 40
    assert np.mean(found == exhaustive(english, queries, among)) > 0.99
    assert np.mean(found == np.arange(300)) > 0.97
    assert (
        english.match("refund", among, meaning=0.9).indices.item() == 3006
    )  # No letters lead there.
    assert "15" in among.texts[english.match("15", among).indices.item()].split()
    assert english.match("", among).indices.item() == -1
    assert sorted(english.match("lamp", among, topn=3007).indices[0]) == list(range(3007))


def test_a_model_without_a_lexicon():
    model = rove_jax.load(ROOT / "tests/fixtures/format_1_run")
    assert model.saved.index is None
    found = model.match(["dvpfx850", "wireles keybaord", "zebra"], PRODUCTS, threshold=0.4)
    assert found.indices.ravel().tolist() == [1, 5, -1]
    texts = [*PRODUCTS[2:], "How do I get my mony back"]
    assert model.deduplicate(texts).tolist() == [0, 1, 2, 3, 4, 4]


def test_saved_candidates_give_the_same_results(english):
    texts, queries = [*PRODUCTS, "", "two\nlines \udc80", PRODUCTS[0]], ["sony dvd", "two lnes"]
    for _ in range(2):
        english.candidates(texts).save("index")
    loaded = english.load_candidates("index")
    assert loaded.texts == texts
    for among in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert np.array_equal(english.match(queries, among, 4), english.match(queries, texts, 4))
    assert np.array_equal(english.deduplicate(loaded), english.deduplicate(texts))
    english.candidates([]).save("index")
    assert len(english.load_candidates("index")) == 0


def test_only_sound_candidates_of_this_model_are_loaded(english):
    english.candidates(PRODUCTS).save("index.npz")
    with pytest.raises(RoveError, match="another model"):
        rove_jax.load("tr").load_candidates("index.npz")
    data, arrays = Path("index.npz").read_bytes(), dict(np.load("index.npz"))
    at = data.index(arrays["profile.vectors"].tobytes())
    for content, message in [
        (data[:-30], "not a whole file"),
        (data[:at] + b"oops" + data[at + 4 :], "damaged"),
        (pickle.dumps(PRODUCTS), "not a whole file"),
    ]:
        Path("bad.npz").write_bytes(content)
        with pytest.raises(RoveError, match=message):
            english.load_candidates("bad.npz")
    indices = "index.texts_by_word.indices"
    for change, message in [
        ({indices: arrays[indices] + 1000}, "damaged"),
        ({"profile.vectors": np.array([{}])}, "allow_pickle"),
        ({"rove_candidates_format": 99}, "another version"),
    ]:
        np.savez("bad.npz", **arrays | change)
        with pytest.raises(RoveError, match=message):
            english.load_candidates("bad.npz")


def test_saving_spares_other_files(english):
    Path("products.csv").write_text("name")
    with pytest.raises(RoveError, match="other than candidates"):
        english.candidates(PRODUCTS).save("products.csv")
    assert Path("products.csv").read_text() == "name"


def test_matching_needs_no_jax_and_works_after_a_fork():
    program = """
import multiprocessing, sys, rove_jax
model = rove_jax.load("en")
model.encode("lamp")
assert "sparse_dot_topn" not in sys.modules
queries = [f"lmap {number}" for number in range(2500)]  # enough for several threads
def work(_): return int(model.match(queries, ["hose", "lamp"]).indices.min())
with multiprocessing.get_context("fork").Pool(work(0)) as pool:
    print(pool.map(work, [0]), {"jax", "sklearn"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)
    assert output == "[1] set()\n"


def test_duplicates_are_grouped_and_near_namesakes_are_not(english):
    rows = {
        "Riverside Bakery, 12 Chestnut Street, Leeds": 0,
        "Invoice 1001": 1,
        "Bakery, Riversde, 12 Chestnut St": 0,
        "Riverside Dental, 12 Chestnut Street, Leeds": 2,
        "": 3,
        "Invoice 1002": 4,
        "phone 13 128GB black": 5,
        "phone 13 256GB black": 6,
        "INVOICE #1001": 1,
    }
    assert english.deduplicate([*rows, "", "Invoice 1002"]).tolist() == [*rows.values(), 7, 4]


def test_a_run_of_near_rows_is_not_chained(english):
    words = english.words[5000:5030]
    texts = [" ".join(words[start : start + 12]) for start in range(18)]
    groups = english.deduplicate(texts, threshold=0.55)
    spans = [np.ptp(np.flatnonzero(groups == group)) for group in set(groups)]
    assert 1 <= max(spans) <= 4
    bridged = ["Jonas Weber, 3 Mill Lane", "J. Weber, 3 Mill Lane", "Julia Weber, 3 Mill Lane"]
    groups = english.deduplicate(bridged)
    assert groups[0] != groups[2]
    assert groups[1] in (groups[0], groups[2])


def test_variants_need_only_be_like_a_usual_spelling(english):
    usual = "Geological Survey of Pakistan"
    texts = ["Geolgical Survey of Pakistan", usual, "Geological Survey of Pakstan"]
    assert len(set(english.deduplicate(texts, threshold=0.85))) == 2
    assert len(set(english.deduplicate(texts + [usual] * 4, threshold=0.85))) == 1


def test_a_group_may_be_larger_than_any_shortlist(english):
    words = ["northern", "lights", "trading", "company", "limited"]
    orders = [" ".join(order) for order in itertools.permutations(words)]
    assert english.deduplicate([*orders, "garden hose"]).tolist() == [0] * 120 + [1]


def test_linkage_agrees_with_scipy():
    from scipy.cluster.hierarchy import fcluster, linkage

    rng = np.random.default_rng(0)
    points = np.repeat(10 * np.arange(20), 6) + rng.random(120)
    distances = abs(points[:, None] - points)
    links = np.argwhere((distances < 2) & (distances > 0) & (rng.random((120, 120)) < 0.7))
    ones = np.ones(120, int)
    groups = complete_linkage(links, ones, ones > 0, lambda a, b: (distances[a, b] < 2).all())
    expected = fcluster(linkage(points[:, None], "complete"), 2, "distance")
    assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


def test_people_are_deduplicated(english, persons, monkeypatch):
    monkeypatch.setattr("rove_jax.serving.matching.duplicates._TEXTS_AT_ONCE", 500)
    groups = english.deduplicate([*map(str, persons[:1000]), *people.written_again(persons[:300])])
    assert len(set(groups[:1000])) > 990
    assert np.mean(groups[:300] == groups[1000:]) > 0.7


@needs_data
@pytest.mark.parametrize(
    ("name", "target"),
    [("Abt-Buy titles", 0.93), ("Three mistyped words of an Abt title", 0.92), ("COVID FAQ", 0.71)],
)
def test_accuracy(english, name, target):
    (join,) = SETS[name]()
    found = english.match(join.queries, join.candidates).indices[:, 0]
    assert np.mean(list(map(set.__contains__, join.answers, found.tolist()))) >= target
