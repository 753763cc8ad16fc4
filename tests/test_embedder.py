import multiprocessing
import pickle
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from conftest import TOPICS, topical_lines
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import rove_jax
from rove_jax import RoveError
from rove_jax.serving import word_cache
from rove_jax.text.batching import MAX_TEXT_CHARACTERS

pytestmark = pytest.mark.filterwarnings("ignore:This text is mostly outside")
TEXTS = ["apple and lemon", "", "the engine's brake!", "violin"]


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-6, rtol=1e-4)


def test_empty_input(tiny):
    assert tiny.encode([]).shape == (0, tiny.dim)
    for text in ("", " ", "\u200b"):
        assert np.array_equal(tiny.encode(text), np.zeros(tiny.dim))
        assert tiny.encode_words(text).vectors.shape == (0, tiny.dim)
        assert tiny.similarity(text, "apple") == 0
        assert tiny.most_similar(text) == []
    lengths = np.linalg.norm(tiny.encode(["a", ""], normalize=True), axis=1)
    assert lengths.tolist() == pytest.approx([1, 0])


@pytest.mark.parametrize("container", [iter, tuple, np.array, lambda t: pd.Series(t, [7, 5, 3, 1])])
def test_any_container_is_as_a_list(tiny, container):
    vectors = tiny.encode(container(TEXTS))
    assert vectors.dtype == np.float32
    assert np.array_equal(vectors, tiny.encode(TEXTS))


@pytest.mark.parametrize("bad", [None, float("nan"), b"cat"])
def test_what_is_not_text_is_named(tiny, bad):
    with pytest.raises(TypeError, match=f"position 1 is {type(bad).__name__}"):
        tiny.encode(["a", bad])


def test_a_whole_table_and_an_endless_text_are_refused(tiny):
    with pytest.raises(TypeError, match="one column"):
        tiny.encode(pd.DataFrame({"text": TEXTS}))
    with pytest.raises(RoveError, match="limit"):
        tiny.encode("a" * (MAX_TEXT_CHARACTERS + 1))


@given(st.lists(st.text(max_size=40), min_size=1, max_size=6))
def test_a_vector_does_not_depend_on_the_batch(tiny, texts):
    together = tiny.encode([*texts, "apple " * 300])[:-1]
    assert np.isfinite(together).all()
    close(together, [tiny.encode(text) for text in texts])
    close(together, tiny.encode(texts[::-1])[::-1])


def test_encode_equals_the_module_and_the_mean_of_the_words(tiny):
    texts = [*TEXTS, " ".join(topical_lines(450)), *topical_lines(3)]
    vectors = tiny.encode(texts)
    close(jax.jit(tiny.module.encode)(tiny.prepare(texts)), vectors)
    close(tiny.encode_words(texts[4]).vectors.mean(axis=0), vectors[4])


def test_prepare_gives_the_shape_asked_for_or_refuses(tiny):
    batch = tiny.prepare(TEXTS, words=8, characters=50)
    assert [x.shape for x in jax.tree.leaves(batch)] == [(4, 50), (4, 8), (4, 8)]
    with pytest.raises(RoveError, match="position 2 needs words=4"):
        tiny.prepare(TEXTS, words=3)


def test_words_offsets_and_own_tokens(tiny):
    found = tiny.encode_words("The ﬁne… cafe\u0301")
    assert found.words == ["The", "ﬁne", "…", "cafe\u0301"]
    assert found.offsets.tolist() == [[0, 3], [4, 7], [7, 8], [9, 14]]
    own = tiny.encode_words(["Apple", "", "\u200b", "lemon"])
    close(own.vectors[[0, 3]], tiny.encode_words("apple lemon").vectors)
    assert not own.vectors[1:3].any()
    assert len(tiny.encode_words(["new york", "e-mail"]).vectors) == 2
    assert tiny.encode_words("add ½ cup").words == ["add", "½", "cup"]


def test_run_together_words_are_parted_but_a_callers_token_stays_one(tiny):
    found = tiny.encode_words("An Orchestraviolin, zzyzx")
    assert found.words == ["An", "Orchestra", "violin", ",", "zzyzx"]
    assert found.readings[1:3] == ["orchestra", "violin"]
    own = tiny.encode_words(["An", "Orchestraviolin", ",", "zzyzx"])
    assert own.readings[1] == "orchestra violin"
    close(own.vectors[1], found.vectors[1:3].sum(axis=0))


def test_huge_words_and_texts_cost_what_they_hold(tiny):
    tracemalloc.start()
    vectors = tiny.encode(["apple " * 100_000 + "violin " * 100_000, "ab" * 500_000, *["a b"] * 30])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(vectors).all()
    assert peak < 200e6
    assert (
        tiny.similarity("apple " * 256 + "violin " * 256, "apple " * 10**5 + "violin " * 10**5)
        > 0.999
    )


@pytest.mark.parametrize("room", [0, 20_000, 10**9])
def test_the_word_cache_never_changes_a_vector(english, monkeypatch, room):
    texts = [*rove_jax.add_noise(topical_lines(40), 0.05), "", "customerservice m0n3y", "lawnmower"]
    expected = [rove_jax.Embedder(english.saved).encode(text) for text in texts[::7]]
    monkeypatch.setattr(word_cache, "_MOST_BYTES", room)
    model = rove_jax.Embedder(english.saved)
    model.encode(texts[::-1])
    assert np.array_equal([model.encode(text) for text in texts[::7]], expected)
    whole = model.encode(texts)
    monkeypatch.setattr("rove_jax.serving.embedder._CHUNK_CHARACTERS", 500)
    close(model.encode(texts), whole)


def test_the_word_cache_is_bounded(tiny, monkeypatch):
    monkeypatch.setattr(word_cache, "_MOST_BYTES", 300_000)
    model = rove_jax.Embedder(tiny.saved)
    tracemalloc.start()
    for batch in range(40):
        model.encode([f"w{batch}x{n}" for n in range(500)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 3e6  # All 20,000 words would take 7 MB.


def test_a_failed_call_leaves_nothing_wrong_in_the_cache(tiny, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = rove_jax.Embedder(tiny.saved)
    model.encode("apple")
    with monkeypatch.context() as patch:
        patch.setattr(word_cache.WordCache, "_store", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.encode("violin")
    assert np.array_equal(model.encode("violin"), tiny.encode("violin"))


def test_most_similar_matches_brute_force(tiny):
    cosines = tiny.encode(tiny.words, normalize=True) @ tiny.encode("aple", normalize=True)
    expected = [tiny.words[i] for i in np.argsort(-cosines)[:5]]
    for query in ("aple", tiny.encode("aple")):
        found, scores = zip(*tiny.most_similar(query, topn=5), strict=True)
        assert list(found) == expected
        close(scores, np.sort(cosines)[::-1][:5])
    assert "apple" not in dict(tiny.most_similar("Apple", topn=100))


def test_most_similar_over_candidates(tiny):
    candidates = tiny.candidates(TOPICS[1])
    found = tiny.most_similar(TOPICS[1] * 30, topn=99, candidates=candidates)
    assert [row[0][0] for row in found] == TOPICS[1] * 30
    assert len(found[0]) == len(TOPICS[1])
    assert tiny.most_similar("a", candidates=[]) == []
    with pytest.raises(RoveError, match="32 finite numbers"):
        tiny.most_similar(np.ones(5))


def test_a_dict_or_a_frame_is_not_a_query(tiny):
    for query in ({"apple": 1}, pd.DataFrame({"text": ["apple"]})):
        with pytest.raises(TypeError, match="one column"):
            tiny.most_similar(query)
    assert tiny.most_similar(pd.Series(["aple"]), 1) == tiny.most_similar(iter(["aple"]), 1)


def test_another_models_candidates_are_refused(tiny, english):
    with pytest.raises(RoveError, match="another model"):
        tiny.most_similar("apple", candidates=english.candidates(["apple"]))
    copy = pickle.loads(pickle.dumps(tiny))
    assert copy.most_similar("apple", candidates=tiny.candidates(["apple"]))[0][0] == "apple"


def test_an_empty_candidate_is_nobodys_neighbour(tiny):
    found = tiny.most_similar(-tiny.encode("apple"), candidates=["", "apple", " "])
    assert found == [("apple", pytest.approx(-1))]


def test_a_forked_worker_can_encode():
    program = """
import multiprocessing, rove_jax
model, texts = rove_jax.load("en"), ["some txet to encode"] * 3000
first = model.encode(texts)
def work(_): return bool((model.encode(texts) == first).all())
with multiprocessing.get_context("fork").Pool(2) as pool: print(pool.map(work, range(2)))
"""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("This system cannot fork")
    found = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert found == "[True, True]\n"


def test_threads_and_pickling(tiny):
    batches = [topical_lines(n) for n in range(1, 90, 11)]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(tiny.encode, batches))
    copy = pickle.loads(pickle.dumps(tiny))
    assert all(
        np.array_equal(copy.encode(b), found) for b, found in zip(batches, threaded, strict=True)
    )


def test_another_script_draws_one_warning(tiny_run):
    model = rove_jax.load(tiny_run)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.encode("apple 😀 123 да")
        assert not caught
        model.encode("привет мир")
        model.encode("ещё раз")
    assert len(caught) == 1


def test_scikit_learn_pipeline_under_parallel_cross_validation(tiny_run):
    texts, labels = topical_lines(150), np.arange(150) // 50
    pipeline = make_pipeline(
        rove_jax.sklearn.RoveVectorizer(tiny_run, normalize=True), LogisticRegression()
    )
    assert cross_val_score(pipeline, texts, labels, cv=2, n_jobs=2).min() == 1
    assert pipeline.fit(pd.DataFrame({"text": texts}), labels).predict(["cello"]) == 2


def test_importing_and_encoding_load_nothing_extra():
    program = """
import sys, rove_jax
assert not {"jax", "numpy"} & set(sys.modules)
rove_jax.load("en").encode("a")
heavy = {"jax", "orbax", "etils", "tensorflow_datasets", "sklearn", "rove_jax.training", "torch"}
print(heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
