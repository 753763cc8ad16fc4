"""The language files, the rules that a model saves from them, and respelling by those rules."""

import json
import operator
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rove_jax import RoveError, add_noise
from rove_jax.config import BY_LANGUAGE, configure, flatten
from rove_jax.text import languages
from rove_jax.text.respelling import fallback_pieces, plain_key, respellings
from rove_jax.text.rules import TextRules, text_rules
from rove_jax.text.tokenize import tokenize, tokenize_with_offsets

CODES = sorted(path.stem for path in Path(languages.__file__).parent.glob("*.toml"))


@pytest.mark.parametrize("code", CODES)
def test_a_language_file_agrees_with_itself(code):
    language = languages.language(code)
    assert len(language.layout_keys) == len(language.layout_letters)
    assert all(len(rule) == 3 and rule[1] == ">" for rule in language.letter_rules.split())
    if language.letters:
        used = [language.layout_letters, language.one_letter_words]
        assert set("".join(used)) <= set(language.letters)
    config = configure({"language": code})
    for name, value in flatten(language.recipe):
        assert operator.attrgetter(name)(config) == value
        assert name in BY_LANGUAGE
    assert add_noise("letter", 1, kind="spelling", language=code).isalpha()


def test_a_code_without_a_file_gets_the_defaults():
    assert languages.language("xx") == languages.language("./en") == languages.Language()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("code", [*CODES, "xx"])
def test_rules_survive_json(code, version):
    rules = text_rules(code, version)
    assert TextRules.from_json(json.loads(json.dumps(rules.to_json()))) == rules


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "new": ""}, "version 3.*Upgrade"),
        ({"new": ""}, "damaged.*new"),
        ({"letters": None}, "damaged.*letters"),
    ],
)
def test_newer_or_damaged_rules_are_refused(change, message):
    with pytest.raises(RoveError, match=message):
        TextRules.from_json(text_rules("en").to_json() | change)


@pytest.mark.parametrize(
    ("language", "word", "meant"),
    [
        ("en", "ph0n3", "phone"),
        ("en", "c@$h", "cash"),
        ("en", "goooood", "good"),
        ("en", "koeln", "koln"),
        ("en", "\u0441\u043e\u0440\u0435", "cope"),
        ("ru", "[kt,", "хлеб"),
        ("ru", "posylka", "посылка"),
        ("ru", "shchuka", "щука"),
        ("ru", "4еловек", "человек"),
        ("ru", "mope", "море"),
    ],
)
def test_respellings_hold_the_word_that_was_meant(language, word, meant):
    assert meant in respellings(word, text_rules(language))


@pytest.mark.parametrize("word", ["parcle", "true", "queen", "mp3", "3rd", "win10", "100245", ""])
def test_ordinary_words_and_codes_are_not_respelt(word):
    assert respellings(word, text_rules("en")) == []


@given(st.text("aeosyя013@!.'") | st.text(), st.sampled_from([*CODES, "xx"]))
def test_any_word_has_few_respellings_and_pieces_that_cover_it(word, code):
    found = respellings(word, text_rules(code))
    assert len({word, *found}) == len(found) + 1 <= 50
    assert "".join(word[start:end] for start, end in fallback_pieces(word)) == word


def test_plain_keys_drop_only_accents():
    assert [plain_key(word) for word in ("kraków", "smørrebrød")] == ["krakow", "smorrebrod"]
    for word in ("чай", "ह\u093fन\u094dद\u0940", "한글"):
        assert plain_key(word) == word


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("fr", "L’homme qu'il voit", "l homme qu il voit"),
        ("fr", "il n'y a rien aujourd'hui", "il n y a rien aujourd'hui"),
        ("fr", "Peux-tu lire l'e-mail d'O'Neil ?", "peux tu lire l email d o'neil ?"),
        ("pt", "Chama-se e-book", "chama se ebook"),
        ("it", "dell'arte", "dell arte"),
        ("de", "1.250,50 für Fußball", "1250.50 für fussball"),
        ("en", "l'homme peux-tu", "l'homme peuxtu"),
    ],
)
def test_clitics_are_words_of_their_own(language, text, words):
    rules = text_rules(language)
    assert tokenize([text], rules).words == tokenize([text, ""], rules).words == words.split()
    assert tokenize_with_offsets(text, rules)[0] == words.split()


def test_rules_saved_before_a_language_had_a_file_stay_as_they_were():
    saved = {"version": 2, "language": "fr", "one_letter_words": "aeiouyàéавикосуя"}
    empty = "letter_rules letters thousands_separator layout_keys layout_letters transliteration"
    saved |= dict.fromkeys(empty.split(), "")
    rules = TextRules.from_json(saved)
    assert rules.to_json() == saved
    assert tokenize(["L'homme, peux-tu"], rules).words == ["l'homme", ",", "peuxtu"]
