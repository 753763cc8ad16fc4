import functools

import numpy as np
import pytest
from conftest import ROOT

import rove_jax

load = functools.cache(rove_jax.load)
pytestmark = pytest.mark.filterwarnings("ignore:This text is mostly outside")


@pytest.mark.parametrize("language", ["en", "ru", "tr"])
def test_size(language):
    files = (ROOT / "rove_jax" / "pretrained" / language).rglob("*")
    assert 0 < sum(file.stat().st_size for file in files if file.is_file()) < 10e6
    assert load(language).language == language


@pytest.mark.parametrize(
    ("language", "typo", "word"),
    [
        ("en", "recieve", "receive"),
        ("en", "infromation", "information"),
        ("en", "goverment", "government"),
        ("ru", "правительсво", "правительство"),
        ("ru", "севодня", "сегодня"),
        ("tr", "ogrenci", "öğrenci"),
        ("tr", "hükümt", "hükümet"),
    ],
)
def test_misspellings_find_their_word(language, typo, word):
    assert word in dict(load(language).most_similar(typo, topn=3))


@pytest.mark.parametrize(
    ("language", "word", "related", "unrelated"),
    [
        ("en", "car", "vehicle", "cat"),
        ("ru", "врач", "доктор", "враг"),
        pytest.param(
            *("tr", "doktor", "hekim", "dokuz"),
            marks=pytest.mark.xfail(reason="tr weighs spelling above meaning", strict=True),
        ),
    ],
)
def test_meaning_beats_spelling(language, word, related, unrelated):
    near, far = load(language).similarity(word, [related, unrelated])
    assert near > far


@pytest.mark.parametrize(
    ("language", "typed", "proper"),
    [
        ("ru", "ещё ёлка", "еще елка"),
        ("ru", "пpивeт", "привет"),
        ("tr", "cok guzel", "çok güzel"),
        ("en", "soooo good", "so good"),
    ],
)
def test_informal_spellings_stay_close(language, typed, proper):
    assert load(language).similarity(typed, proper) > 0.8


@pytest.mark.parametrize(
    "junk", ["https://a.example/b/c?d=1&e=2#f", "@some_name99", "7" * 200, "漢字" * 100, "a" * 5000]
)
def test_junk_does_not_swamp_a_text(english, junk):
    text = "the delivery arrived late and damaged"
    assert english.similarity(text, f"{text} {junk}") > 0.8


def test_words_outside_the_alphabet_differ(english):
    assert english.similarity(["καλημέρα", "😀"], ["θάλασσα", "😢"]).max() < 0.95


def test_batch_changes_only_rounding_and_repeats_are_exact(english):
    texts = [f"a short text, number {n}, with a typpo" for n in range(400)]
    vectors = english.encode(texts)
    assert np.array_equal(vectors, english.encode(texts))
    np.testing.assert_allclose(english.encode(texts[7]), vectors[7], atol=1e-4)
