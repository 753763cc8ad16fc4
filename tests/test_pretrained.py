import functools

import jax
import numpy as np
import pytest
from conftest import ROOT

import rove_jax
from rove_jax.serving.model_folder import SHIPPED
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import spell_words

load = functools.cache(rove_jax.load)
pytestmark = pytest.mark.filterwarnings("ignore:This text is mostly outside")


@pytest.mark.parametrize(
    ("language", "limit"), [("en", 10e6), *((code, 6e6) for code in SHIPPED[1:])]
)
def test_size(language, limit):
    files = (ROOT / "rove_jax" / "pretrained" / language).rglob("*")
    assert 0 < sum(file.stat().st_size for file in files if file.is_file()) < limit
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
        ("de", "Fussball", "fußball"),
        ("de", "Regirung", "regierung"),
        ("es", "govierno", "gobierno"),
        ("fr", "gouvernemant", "gouvernement"),
        ("pt", "qualidadi", "qualidade"),
    ],
)
def test_misspellings_find_their_word(language, typo, word):
    assert word in dict(load(language).most_similar(typo, topn=3))


@pytest.mark.parametrize(
    ("language", "word", "related", "unrelated"),
    [
        ("en", "car", "vehicle", "cat"),
        ("ru", "врач", "доктор", "враг"),
        ("tr", "doktor", "hekim", "dokuz"),
        ("de", "Auto", "Fahrzeug", "Autor"),
        ("es", "coche", "automóvil", "noche"),
        ("fr", "l'automobile", "la voiture", "l'automne"),
        ("pt", "carro", "automóvel", "barro"),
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
        ("de", "schoene Gruesse", "schöne Grüße"),
        ("es", "manana tambien", "mañana también"),
        ("fr", "cest deja lete", "c'est déjà l'été"),
        ("pt", "nao ha informacao", "não há informação"),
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


def test_readings_mend_typos_and_keep_what_the_lexicon_lacks(english):
    assert english.encode_words("teh parcl").readings == ["the", "parcel"]
    assert load("tr").encode_words("cok guzel degil").readings == ["çok", "güzel", "değil"]
    found = english.encode_words("Xqzrtw sent 100254 καλημέρα")
    assert found.readings == ["xqzrtw", "sent", "100254", "καλημέρα"]


def test_context_chooses_between_readings(english):
    texts = ["a glass of red wne with dinner", "wne did you arrive", "that is wne of the best"]
    found = [english.encode_words(text) for text in texts]
    readings = [words.readings[words.words.index("wne")] for words in found]
    assert (readings[0], readings[2]) == ("wine", "one")


@pytest.mark.parametrize(
    ("language", "anchor", "near", "far"),
    [
        ("en", "<b>the oven is cold</b>", "the oven is cold", "<b>the train is full</b>"),
        ("en", "billingAddress", "billing address", "billingPeriod"),
        ("en", "#summerholiday", "summer holiday", "summer sale"),
        ("en", "wi-fi", "wifi", "wife"),
        ("en", "ticket 100245", "tikcet 100245", "ticket 100254"),
        ("en", "🍕", "pizza", "bicycle"),
        ("en", "👍🏽", "👍", "👎"),
        ("en", "p4ssw0rd", "password", "passport"),
        ("en", "big d i s c o u n t", "big discount", "big distance"),
        ("ru", "vfufpby", "магазин", "больница"),
        ("ru", "magazin", "магазин", "больница"),
    ],
)
def test_text_as_it_really_comes(language, anchor, near, far):
    to_near, to_far = load(language).similarity(anchor, [near, far])
    assert to_near > to_far


@pytest.mark.parametrize(
    ("first", "second"),
    [("Straße", "Strasse"), ("München", "Muenchen"), ("Łódź", "Lodz"), ("U.S.A.", "USA")],
)
def test_spellings_of_one_name_meet(english, first, second):
    assert english.similarity(first, second) > 0.9


def test_tone_marks_tell_words_apart(english):
    assert english.similarity("\u1ecd\u0300k\u1ecd\u0301", "\u1ecd\u0300k\u1ecd") < 0.99


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Teh parcl nevr arived, so I calld customerservice about order 48213 😡"),
        ("ru", "Севодня пасылка так и не пришла, dostavka 58214 снова задерживаеца"),
        ("tr", "Kargom hala gelmedi, musteri hizmetlerini 3 kez aradim ama cevp yok"),
    ],
)
def test_numpy_jax_and_the_flax_module_agree(language, text):
    model, texts = load(language), [text, "", text[:20], text[30:]]
    on_jax = rove_jax.Embedder(model.saved, backend="jax")
    np.testing.assert_allclose(on_jax.encode(texts), model.encode(texts), atol=2e-5)
    if language == "en":
        found, expected = on_jax.encode_words(text), model.encode_words(text)
        np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-4)
        assert found.readings == expected.readings
        by_module = jax.jit(type(model.module).encode)(model.module, model.prepare(texts))
        np.testing.assert_allclose(by_module, model.encode(texts), atol=2e-5)


def test_the_short_search_finds_what_a_full_one_would(english):
    network, words = english._inference._backend.network, english.words[:20_000:10]
    typos = rove_jax.add_noise(words, 1.0, kind="typing", seed=3)
    spelt = spell_words(network.params, network.config, english.saved.alphabet, typos)
    keys = network.lexicon.keys[2:].astype(np.float32)
    best = 2 + (unit(spelt.hidden) @ keys[:, :-1].T + keys[:, -1]).argmax(axis=1)
    assert (network.find_readings(spelt).entries == best[:, None]).any(axis=1).mean() > 0.985


def test_a_german_word_keeps_its_sharp_s_through_saving_and_is_read_as_itself():
    load("de").save("copy", compact=True)
    model = rove_jax.load("copy")
    assert model.encode_words("die grosse Strase").readings == ["die", "große", "straße"]
    assert "fußball" not in dict(model.most_similar("Fußball"))
    nouns = ["hund", "haus", "tür", "nacht", "mann"]
    assert [model.encode_words(noun).readings[0] for noun in nouns] == nouns


def test_a_folder_named_like_a_shipped_model_is_pointed_out():
    load("es").save("de", compact=True)
    with pytest.warns(UserWarning, match=r"write \./de"):
        assert rove_jax.load("de").language == "de"
    assert rove_jax.load("./de").language == "es"


_ASKING = {
    "en": "I would like to know if you can send the parcel to my new address.",
    "de": "Ich möchte wissen, ob Sie das Paket auch an meine neue Adresse schicken.",
    "es": "Quiero saber si puede enviar el paquete a mi nueva dirección, por favor.",
    "fr": "Je voudrais savoir si vous pouvez envoyer le colis à ma nouvelle adresse.",
    "pt": "Eu quero saber se você pode enviar a encomenda para a minha nova morada.",
    "ru": "Я хочу знать, можете ли вы отправить посылку на мой новый адрес.",
    "tr": "Bu paketi benim için yeni bir adrese gönderebilir misiniz?",
}


@pytest.mark.parametrize("language", SHIPPED)
def test_text_in_another_language_gets_one_warning_that_names_its_model(language):
    for other in set(SHIPPED) - {language}:
        model = rove_jax.Embedder(load(language).saved)
        with pytest.warns(UserWarning, match=rf'rove_jax\.load\("{other}"\)') as caught:
            model.similarity(_ASKING[other], _ASKING[other])
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("language", SHIPPED)
def test_short_noisy_or_name_heavy_text_gets_no_warning(language):
    model, text = rove_jax.Embedder(load(language).saved), _ASKING[language]
    names = (
        "Los Angeles, Las Vegas, El Paso, Rio de la Plata, Ursula von der Leyen, Bank of the West"
    )
    texts = [*text.split(), *rove_jax.add_noise([text] * 100, 0.2, language=language)]
    for text in texts if language == "ru" else [*texts, names, "que", "è", "die", "c'est la vie"]:
        model.encode(text)
