import itertools
import re
import string
import subprocess
import sys
import time
import tracemalloc
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.emoji import COMMON_EMOJI, describe_emoji
from rove_jax.text.normalize import unicode_form
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import number_words, tokenize, tokenize_with_offsets

ALL_RULES = st.builds(
    text_rules, st.sampled_from(["en", "ru", "tr", "el"]), st.sampled_from([1, 2])
)
# Random characters seldom meet a rule, so most of an odd text is made of what the rules look for.
PIECES = [
    *"aabeIİßаоЁηΝ0129_'´`.,:/-<>&*@!$#[]()½²…ﬁＡ한👍🇩🇪❤     \n\0\x85\ud800",
    *"\u0301\u0323\u200b\u200d\u00ad\ufe0f\u20e3\u0640\u1112\u1161\u0e01\U0001f3fd\U000e0067",
    *["<b>", "</b>", "<br>", "<!--", "-->", "&amp;", "&#769;", "](a.b)", "www.", "://", "a b "],
    *["camelCase", "1,000", "U.S", "<script>", "</script>", "```"],
]
ODD_TEXT = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(st.characters())
FAMILY = "👨\u200d👩\u200d👧"
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


def words(text, language="en", version=2):
    return tokenize([text], text_rules(language, version)).words


def as_given(text):
    return [text[start:end] for start, end in tokenize_with_offsets(text, text_rules("en"))[1]]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, world!!!", "hello , world !!!"),
        ("an  ox\u00a0is\u2009in\r\n", "an ox is in"),
        ("so\u00adft ze\u200bro", "soft zero"),
        ("мои\u0306 cafe\u0301 is\u0327", "мой café iş"),
        ("ＦＵＬＬ ﬁn", "full fin"),
        ("don’t don't don´t 'quoted'", "don't don't don't ' quoted '"),
        ("I IŞIK İyi", "i işik iyi"),
        ("ह\u093fन\u094dद\u0940 தம\u0bbfழ\u0bcd", "ह\u093fन\u094dद\u0940 தம\u0bbfழ\u0bcd"),
        ("see https://a.example/b_c?d=1 or", "see https://a.example/b_c?d=1 or"),
        ("at www.a.example", "at www.a.example"),
        ("пpивeт cop", "привет cop"),
        ("a\0b \ud800", "a b \ufffd"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
    ],
)
def test_words_of_both_versions(text, expected, version):
    assert words(text, version=version) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("reset_my_pin __init__", "reset my pin init"),
        ("orderStatus getHTTPResponse", "order status get http response"),
        ("iPhone YouTube McDonald sTuDlYcApS", "iphone youtube mcdonald studlycaps"),
        ("#LateTrainAgain #delays #1 C#", "late train again delays # 1 c #"),
        ("e-bike Wi-Fi s-p-a-m", "ebike wifi spam"),
        ("well-known up-to-date B-52 555-0199", "well known up to date b 52 555 - 0199"),
        ("the U.K. has Ph.D. posts, e.g. this", "the uk has phd posts , eg this"),
        ("it broke.Please help", "it broke . please help"),
        ("w i n  c a s h now", "win cash now"),
        ("am I a fool", "am i a fool"),
        ("12,500.75 at 9:45 1,2,3", "12500.75 at 9:45 1 , 2 , 3"),
        ("3/4 on 3/4/2021", "3/4 on 3 / 4 / 2021"),
        ("1½ ¾ 10² m² Acme™", "1 1/2 3/4 10 2 m2 acme tm"),
        ("c@sh pr!ze US$5 ann@b.example", "c@sh pr!ze us $ 5 ann @ b . example"),
        ("👋\U0001f3ff👋 hi❤\ufe0f", "👋 👋 hi ❤"),
        (f"🇯🇵🇧🇷{FAMILY}{WALES}7\ufe0f\u20e3", f"🇯🇵 🇧🇷 {FAMILY} {WALES} 7\u20e3"),
        ("p\u0430ssw\u043erd \u0397ELP", "password help"),
        ("Straße GROẞ", "strasse gross"),
        ("جم\u0640\u0640يل", "جميل"),
        ("o\u0323\u0300ko\u0323\u0301 o\u0323\u0300ko\u0323", "ọ\u0300kọ\u0301 ọ\u0300kọ"),
        ("ไป\u200bมา", "ไป มา"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


def test_language_rules():
    assert words("IŞIK İyi " + "İyi".lower(), "tr") == ["ışık", "iyi", "iyi"]
    assert words("1.250,5", "tr") == words("1250,5", "ru") == ["1250.5"]
    assert words("Ёлка ещё доро\u0301га", "ru") == ["елка", "еще", "дорога"]
    assert words("[kt, k.,jdm, lf", "ru") == ["[kt", ",", "k.,jdm", ",", "lf"]


# What release 0.2.0 gave, which models of format 1 depend on.
@pytest.mark.parametrize(
    ("language", "text", "expected", "starts", "ends"),
    [
        (
            "en",
            "<b>Don’t</b> wi-fi a_b",
            "< b > don't < / b > wi - fi a_b",
            [0, 1, 2, 3, 8, 9, 10, 11, 13, 15, 16, 19],
            [1, 2, 3, 8, 9, 10, 11, 12, 15, 16, 18, 22],
        ),
        (
            "en",
            "Straße 1½ U.S. awww.x",
            "straße 11 \u2044 2 u . s . awww.x",
            [0, 7, 8, 8, 10, 11, 12, 13, 15],
            [6, 9, 9, 9, 11, 12, 13, 14, 21],
        ),
        (
            "en",
            "m o n e y 👍\U0001f3fd so\u00adft",
            "m o n e y 👍 \U0001f3fd soft",
            [0, 2, 4, 6, 8, 10, 11, 13],
            [1, 3, 5, 7, 9, 11, 12, 18],
        ),
        ("en", "пpивeт iphoneом a\u0483", "привет iphoneом \u0430\u0483", [0, 7, 16], [6, 15, 18]),
        (
            "ru",
            "Ёж за\u0301мок [jhjij 1,5",
            "еж замок [ jhjij 1 , 5",
            [0, 3, 10, 11, 17, 18, 19],
            [2, 9, 11, 16, 18, 19, 20],
        ),
        ("tr", "IŞIK İzmir'de ﬁ e\u0301", "ışık izmir'de fi é", [0, 5, 14, 16], [4, 13, 15, 18]),
    ],
)
def test_version_1_never_changes(language, text, expected, starts, ends):
    found, offsets = tokenize_with_offsets(text, text_rules(language, 1))
    assert found == expected.split()
    assert offsets.T.tolist() == [starts, ends]


@given(st.text(string.ascii_letters[:20] + "019_' .,!-\t"))
def test_version_1_matches_a_regular_expression(text):
    pattern = r"\w+(?:'\w+)*|([^\w\s])\1*"
    assert words(text, version=1) == [match[0] for match in re.finditer(pattern, text.lower())]


@settings(max_examples=200)
@given(st.lists(ODD_TEXT, max_size=5), ALL_RULES)
def test_texts_do_not_affect_each_other(texts, rules):
    alone = [tokenize([text], rules).words for text in texts]
    assert tokenize(texts, rules).by_text() == alone
    # A large batch is cut into words in another way.
    assert tokenize([*texts, "word " * 500], rules).by_text()[:-1] == alone


@pytest.mark.parametrize("rules", [*map(text_rules, ["en", "ru", "tr"]), text_rules("en", 1)])
def test_the_shortcut_for_plain_text_gives_the_same_words(rules):
    pieces = ["I", "x", "x.", "x,", "No!", "it's", "b'c?", "www.", "oneTwo", "x.y", "x!!", ""]
    texts = [" ".join(chosen) for chosen in itertools.product(pieces, repeat=3)]
    texts += [f"{before} x y z {after}" for before in pieces for after in pieces]
    assert [tokenize([text], rules).words for text in texts] == tokenize(texts, rules).by_text()


@settings(max_examples=200)
@given(st.lists(st.from_regex(r"[abxIW][ax]{0,2}('[as])?[.,?!]?", fullmatch=True)).map(" ".join))
def test_random_plain_text_gives_the_same_words_alone(text):
    assert words(text) == tokenize([text, ""], text_rules("en")).words


@settings(max_examples=400)
@given(ODD_TEXT, ALL_RULES)
def test_any_text_gives_visible_words_with_offsets_in_order(text, rules):
    found, offsets = tokenize_with_offsets(text, rules)
    assert found == tokenize([text], rules).words
    assert all(word.split() == [word] for word in found)
    assert offsets.shape == (len(found), 2)
    assert all(0 <= start < end <= len(text) for start, end in offsets)
    assert (offsets[1:] >= offsets[:-1]).all()


@given(st.text("aİﬁ…ße\u0301\u00ad한\u1112\u1161Ａ,´") | st.sampled_from(["ß a", "ẞẞ, ßﬁ"]))
def test_offsets_index_the_text_as_given(text):
    assert [words(piece) for piece in as_given(text)] == [[word] for word in words(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add ½ cup", ["add", "½", "cup"]),
        ("1½ große", ["1", "½", "große"]),
        ("<p>Caf&eacute; **open**</p>", ["Caf&eacute;", "open"]),
        ("myOrder e-bike c a s h", ["my", "Order", "e-bike", "c a s h"]),
        ("ok👋\U0001f3ff❤\ufe0f", ["ok", "👋\U0001f3ff", "❤\ufe0f"]),
    ],
)
def test_offsets_of_rewritten_words(text, expected):
    assert as_given(text) == expected


@given(st.text())
def test_composed_and_decomposed_agree(text):
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


@given(
    st.text("aé\u0301\u0323\u0f73\uff9eﬁ\u1112\u1161", min_size=7), st.sampled_from(["NFC", "NFKC"])
)
def test_long_text_is_normalised_as_the_standard_library_does(text, form):
    assert unicode_form(form, text * 50) == unicodedata.normalize(form, text * 50)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "unit", ["\u0301\u0323", *"<[*&.", "m ", "a.", "a-", "](", "<a ", "<!--", "<script>", "*a "]
)
def test_time_is_linear(unit, version):
    def seconds(size):
        text = "a" + unit * (size // len(unit))
        start = time.process_time()
        tokenize_with_offsets(text, text_rules("ru", version))
        return time.process_time() - start

    # Quadratic time would give a ratio of 256.
    assert seconds(80_000) < 50 * seconds(5000) + 0.05


@pytest.mark.parametrize("unit", ["a", "aß", "aя"])
def test_a_huge_word_takes_a_few_bytes_a_letter(unit):
    text = unit * (1_000_000 // len(unit))
    tracemalloc.start()
    try:
        assert len(words(text)) == 1
        assert tracemalloc.get_traced_memory()[1] < 60 * len(text)
    finally:
        tracemalloc.stop()


def test_importing_the_tokeniser_leaves_out_what_plain_text_does_not_need():
    program = "import sys, rove_jax.text.tokenize; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"html", "tomllib", "rove_jax.config", "rove_jax.text.emoji"} & set(loaded)


def test_words_are_numbered_by_first_arrival():
    distinct, numbers = number_words(["to", "be", "or", "to", "be"])
    assert (distinct, numbers.tolist()) == (["to", "be", "or"], [0, 1, 2, 0, 1])


def test_each_common_emoji_is_one_word_with_a_description():
    assert words("".join(COMMON_EMOJI)) == list(COMMON_EMOJI)
    assert all(describe_emoji(emoji).isascii() for emoji in COMMON_EMOJI)


def test_alphabet_is_the_commonest_characters_and_keeps_known_ones():
    counts = {"a": 10**6, "b": 10**5, "c": 10**4, "§": 1}
    assert choose_alphabet(counts, 2) == "ab"
    assert choose_alphabet(counts, 9, known="cz") == "czab"
