import re
import string
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rove_jax import RoveError, add_noise
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.noise import KINDS
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize, tokenize_with_offsets


def words(text, language="en"):
    return tokenize([text], text_rules(language)).words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, world!!!", "hello , world !!!"),
        ("a  b\u00a0c\u2009d\r\n", "a b c d"),
        ("so\u00adft ze\u200bro", "soft zero"),
        ("и\u0306 e\u0301 s\u0327", "й é ş"),
        ("ＦＵＬＬ ﬁn", "full fin"),
        ("don’t don't don´t 'quoted'", "don't don't don't ' quoted '"),
        ("I IŞIK İyi", "i işik iyi"),
        ("हिन्दी தமிழ்", "हिन्दी தமிழ்"),
        (
            "see https://a.example/b?c=1 or www.a.example",
            "see https://a.example/b?c=1 or www.a.example",
        ),
        ("пpивeт cop iphoneом", "привет cop iphoneом"),
        ("a\0b \ud800", "a b \ufffd"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


def test_language_rules():
    assert words("IŞIK İyi " + "İyi".lower(), "tr") == ["ışık", "iyi", "iyi"]
    assert words("Ёлка ещё", "ru") == ["елка", "еще"]


@given(st.text(string.ascii_letters[:20] + "019_' .,!-\t"))
def test_plain_text_matches_a_regular_expression(text):
    pattern = r"\w+(?:'\w+)*|([^\w\s])\1*"
    assert words(text) == [match[0] for match in re.finditer(pattern, text.lower())]


@given(st.lists(st.text(), max_size=5))
def test_texts_do_not_affect_each_other(texts):
    assert tokenize(texts, text_rules("en")).by_text() == [words(text) for text in texts]


@given(st.text())
def test_composed_and_decomposed_agree(text):
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


@given(st.text("aİﬁ…e\u0301\u00ad한\u1112\u1161 Ａ!´"))
def test_offsets_index_the_text_as_given(text):
    found, offsets = tokenize_with_offsets(text, text_rules("en"))
    assert [words(text[start:end]) for start, end in offsets] == [[word] for word in found]


def test_alphabet_is_the_commonest_characters_and_keeps_known_ones():
    counts = {"a": 10**6, "b": 10**5, "c": 10**4, "§": 1}
    assert choose_alphabet(counts, 2) == "ab"
    assert choose_alphabet(counts, 9, known="cz") == "czab"


TEXTS = ["letters appear within every sentence"] * 2000


@pytest.mark.parametrize("kind", KINDS)
@given(texts=st.lists(st.text(), max_size=4), seed=st.integers(0, 9))
def test_noise_is_seeded_and_keeps_texts_apart(kind, texts, seed):
    noisy = add_noise([*texts, "", "§"], 0.5, kind=kind, seed=seed)
    assert noisy == add_noise([*texts, "", "§"], 0.5, kind=kind, seed=seed)
    assert len(noisy) == len(texts) + 2
    assert noisy[-2] == ""


def test_per_character_rates_include_spaces():
    def size(kind, measure=len):
        return measure("".join(add_noise(TEXTS, 0.2, kind=kind))) / measure("".join(TEXTS))

    assert size("insert") == pytest.approx(1.2, abs=0.01)
    assert size("delete") == pytest.approx(0.8, abs=0.01)
    assert size("character") == pytest.approx(1.0, abs=0.01)
    assert size("character", lambda text: text.count(" ")) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("kind", "expected"), [("typing", 0.3), ("word", 1 - 0.7**2)])
def test_per_word_rates(kind, expected):
    noisy = add_noise(["sentence"] * 5000, 0.3, kind=kind)
    assert np.mean([word != "sentence" for word in noisy]) == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("language", "word", "known"),
    [
        ("en", "successful", {"successfull", "succesful", "sucessful", "sucsessful"}),
        ("en", "receive", {"recieve", "receiv", "reseive"}),
        ("en", "that's", {"thats", "dat's"}),
        ("en", "which", {"wich", "whish"}),
        ("ru", "учится", {"учиться", "учица", "учется"}),
        ("tr", "geliyor", {"geliyo", "gelior"}),
        ("de", "kommen", {"komen"}),
    ],
)
def test_spelling_noise_makes_known_misspellings_and_always_changes_the_word(language, word, known):
    noisy = add_noise([f"({word})"] * 3000, 1.0, kind="spelling", language=language)
    assert all(text[0] + text[-1] == "()" for text in noisy)
    assert known < {text[1:-1] for text in noisy}
    assert f"({word})" not in noisy


def test_spelling_rules_keep_to_the_edges_they_name():
    noisy = set(add_noise(["xingx", "xing"] * 2000, 1.0, kind="spelling"))
    assert "xin" in noisy
    assert "xinx" not in noisy


@given(text=st.text("aeh'rё𐐀 "), language=st.sampled_from(["en", "ru", "tr"]))
def test_spelling_noise_loses_no_word(text, language):
    noisy = add_noise([text], 1.0, kind="spelling", language=language)[0]
    assert len(noisy.split()) == len(text.split())


def test_swaps_and_shuffles_only_move_letters_within_words():
    for kind in ("swap", "shuffle"):
        noisy = add_noise(TEXTS[:1], 1.0, kind=kind)[0].split()
        assert noisy != TEXTS[0].split()
        assert list(map(sorted, noisy)) == list(map(sorted, TEXTS[0].split()))
    assert [(word[0], word[-1]) for word in noisy] == [(w[0], w[-1]) for w in TEXTS[0].split()]


def test_typing_errors_are_of_the_kinds_people_make():
    noisy = set(add_noise(["little cat"] * 20_000, 0.5, kind="typing"))
    assert {
        "litle cat",
        "littlecat",
        "lit tle cat",
        "little cst",
        "little kat",
        "ltitle cat",
    } <= noisy
    assert "little cpt" not in noisy


def test_diacritics_and_inserted_letters_follow_the_language():
    assert add_noise(["ışık göğü"], 1, kind="diacritics", language="tr") == ["isik gogu"]
    assert re.fullmatch("[а-яё]{8}", add_noise(["тест"], 1, kind="insert", language="ru")[0])
    assert set(add_noise(["αβγ"], 1, kind="insert", language="el")[0]) == set("αβγ")


def test_a_percentage_is_not_a_level():
    with pytest.raises(RoveError, match=r"0\.1"):
        add_noise(["a"], 10)
