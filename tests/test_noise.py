import collections
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rove_jax import RoveError, add_noise
from rove_jax.text.codes import to_codes, to_text
from rove_jax.text.noise import KINDS
from rove_jax.text.substitutions import neighbouring_keys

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
        ("de", "nämlich", {"nähmlich", "nemlich", "naemlich"}),
        ("es", "haber", {"aber", "haver"}),
        ("fr", "appeler", {"apeler", "appeller", "appelé"}),
        ("pt", "exceção", {"excessão", "eceção", "exceçao"}),
        ("el", "θάλασσα", {"θάλασα", "θαλασσα", "θάλλασσα"}),
        ("uk", "знання", {"знаня", "зняння"}),
        ("hi", "किसी", {"कीसी", "किसि", "कसी"}),
        ("ar", "تطبيق", {"تتبيق", "ططبيق"}),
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


@pytest.mark.parametrize(
    "text",
    [
        "καλημέρα κόσμε",
        "добрий ранок",
        "שלום עולם",
        "صباح الخير",
        "नमस्ते दुनिया",
        "გამარჯობა",
        "안녕하세요",
    ],
)
@pytest.mark.parametrize("kind", ["spelling", "edit", "character"])
def test_a_language_without_a_file_gets_noise_in_its_own_script(text, kind):
    noisy = add_noise([text] * 200, 0.9, kind=kind, language="xx")
    assert noisy.count(text) < 40
    assert len(set(noisy)) > 4
    assert {ord(letter) >> 8 for letter in "".join(noisy)} <= {ord(letter) >> 8 for letter in text}


@pytest.mark.parametrize(
    ("language", "key", "near"), [("de", "z", "tugh"), ("fr", "a", "zq"), ("es", "ñ", "pl")]
)
def test_each_language_has_its_own_keyboard(language, key, near):
    drawn = neighbouring_keys(language).draw(to_codes(key * 100), np.random.default_rng(0))
    assert set(to_text(drawn)) == set(near)


def test_a_percentage_is_not_a_level():
    with pytest.raises(RoveError, match=r"0\.1"):
        add_noise(["a"], 10)


def test_one_string_gives_one_string_and_any_iterable_a_list():
    [expected] = add_noise(["some clean text"], 0.3)
    assert add_noise("some clean text", 0.3) == expected != "some clean text"
    assert add_noise(iter(["some clean text"]), 0.3) == [expected]
    assert add_noise(np.array(["some clean text"]), 0.3) == [expected]
    assert add_noise("clean", 0) == "clean"
    with pytest.raises(TypeError, match="position 1"):
        add_noise(["a", None], 0)


def test_edit_noise_draws_evenly_from_five_edits():
    word, letters = "qap", "abcdefghijklmnopqrstuvwxyz"
    edits = {
        "insert": {word[:i] + c + word[i:] for i in range(4) for c in letters},
        "delete": {"ap", "qp", "qa"},
        "swap": {"aqp", "qpa"},
        "letter": {word[:i] + c + word[i + 1 :] for i in range(3) for c in letters} - {word},
    }
    counts = collections.Counter(add_noise([word] * 20_000, 1.0, kind="edit"))
    assert set(counts) == set().union(*edits.values())
    shares = {name: sum(counts[w] for w in found) / 20_000 for name, found in edits.items()}
    assert shares == pytest.approx(
        {"insert": 0.2, "delete": 0.2, "swap": 0.2, "letter": 0.4}, abs=0.015
    )
    # Two keys touch q: each gets half of the key slips there, and a 25th of the substitutions.
    assert counts["wap"] / 20_000 == pytest.approx(0.2 / 3 * (1 / 2 + 1 / 25), abs=0.005)


def test_edit_noise_hits_its_share_of_words_of_three_letters_or_more():
    noisy = [text.split() for text in add_noise(["to 12345 Zoo"] * 5000, 0.3, kind="edit")]
    assert {(first, second) for first, second, _ in noisy} == {("to", "12345")}
    assert np.mean([last.lower() != "zoo" for *_, last in noisy]) == pytest.approx(0.3, abs=0.02)
