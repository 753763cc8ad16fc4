import dataclasses
import json
import math
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, TINY, TINY_FLAGS, TOPICS, needs_four_devices, same_weights, topical_lines

import rove_jax
from rove_jax import RoveError
from rove_jax.config import PAPER_RECIPE, Config, DataConfig, configure
from rove_jax.evaluation.controls import untrained
from rove_jax.evaluation.data import sample_datasets
from rove_jax.evaluation.runner import evaluate
from rove_jax.io.writers import write_word2vec
from rove_jax.training.config_files import named_configs, read_config
from rove_jax.training.continuing import shaped_like, with_alphabet
from rove_jax.training.data import teacher, word_list
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.data.held_out import held_out_scores


@pytest.fixture
def corpus(corpus_file):
    return load_corpus(DataConfig((str(corpus_file),)), "en")


@pytest.fixture
def train(rove, corpus_file):
    def run(*flags, corpus=corpus_file, **options):
        return rove(
            "train",
            "--config=en_bisru",
            "--workdir=run",
            "--corpus",
            corpus,
            *TINY_FLAGS,
            *flags,
            **options,
        )

    return run


def topic_gap(model, topics=TOPICS):
    """How much nearer words are to their own topic than to the others."""
    vectors = model.encode([word for topic in topics for word in topic], normalize=True)
    topic = np.repeat(np.arange(len(topics)), [len(words) for words in topics])
    cosines, same = vectors @ vectors.T, topic[:, None] == topic
    return cosines[same & ~np.eye(len(topic), dtype=bool)].mean() - cosines[~same].mean()


def test_the_default_recipe_learns_meaning_and_spelling(tiny, tiny_run, corpus):
    assert topic_gap(tiny) > 0.3 > 3 * topic_gap(untrained(tiny))
    assert [row[0][0] for row in tiny.most_similar(["orchesrta", "motorwy"])] == [
        "orchestra",
        "motorway",
    ]
    assert b"held_out/typos" in next(tiny_run.glob("tensorboard/context/*")).read_bytes()
    assert json.loads((tiny_run / "run.json").read_text())["files"] == corpus.files


def test_held_out_scores_expose_a_collapsed_model(tiny):
    params = {**tiny.saved.params, "spelling": 0 * tiny.saved.params["spelling"]}
    params["meanings"] = np.ones_like(params["meanings"]) * 1e4
    collapsed = rove_jax.Embedder(dataclasses.replace(tiny.saved, params=params))
    passages = [line.split() for line in topical_lines(150)[::5]]
    good, bad = held_out_scores(tiny, passages), held_out_scores(collapsed, passages)
    assert good["typos"] > 0.6 > 0.2 > bad["typos"]
    assert good["topic"] > 0.75 > bad["topic"]


def test_blocks_cover_the_corpus_once_apart_from_the_held_out():
    Path("a.txt").write_text(" ".join(f"w{n}" for n in range(64 * 300)))
    corpus = load_corpus(DataConfig(("a.txt",)), "en")
    trained, held = corpus.training_blocks(0, 297)[0], corpus.held_out_blocks()[0]
    assert sorted(np.concatenate([trained, held]).ravel()) == list(range(64 * 300))
    assert not np.isin(corpus.training_blocks(297, 1000)[0], held).any()


@pytest.mark.parametrize("size", [5, 100])
def test_the_last_block_goes_on_from_the_corpus_start(size):
    Path("a.txt").write_text(" ".join(f"w{n}" for n in range(size)))
    blocks = load_corpus(DataConfig(("a.txt",)), "en").training_blocks(0, -(-size // 64))[0]
    assert blocks.ravel().tolist() == [n % size for n in range(blocks.size)]


def test_a_corpus_is_its_words_whatever_the_file():
    Path("a.txt").write_text("One\n\ntwo three\n")
    Path("b.csv").write_text("id,body\n1,one\n2,\n3,TWO three")
    plain, table = (
        load_corpus(d, "en") for d in (DataConfig(("a.txt",)), DataConfig(("b.csv",), "body"))
    )
    assert list(plain.lines()) == [["one"], ["two", "three"]]
    assert plain.fingerprint == table.fingerprint
    Path("a.txt").write_text("One\n\ntwo thre3\n")
    assert list(load_corpus(DataConfig(("a.txt",)), "en").lines())[1] == ["two", "thre3"]


def test_a_finished_run_repeats_unchanged_and_extends(train, tiny, tiny_run):
    shutil.copytree(tiny_run, "run")
    assert "->" in train()
    assert same_weights(rove_jax.load("run"), tiny)
    train("--config.train.words=5e4")
    assert rove_jax.load("run").saved.training["words"] == 512 * 98
    assert not same_weights(rove_jax.load("run"), tiny)


def test_another_model_in_the_runs_place_is_not_overwritten(train, tiny_run, english):
    shutil.copytree(tiny_run, "run")
    shutil.rmtree("run/model")
    shutil.copytree(Path(rove_jax.__file__).parent / "pretrained/en", "run/model")
    assert "did not make" in train(fails=True)
    assert rove_jax.load("run").fingerprint == english.fingerprint


def test_another_run_or_corpus_is_refused_and_nothing_changes(train, tiny, tiny_run):
    shutil.copytree(tiny_run, "run")
    assert "seed was 0 and is now 1" in train("--config.seed=1", fails=True)
    Path("edited.txt").write_text("other words")
    assert "corpus has changed" in train(corpus="edited.txt", fails=True)
    assert same_weights(rove_jax.load("run"), tiny)
    assert "other than a run" in train("--workdir=.", fails=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config.model.encodr=cnn"], "Did you mean model.encoder"),
        (["--config.model.encoder=gru"], "one of bisru"),
        (["--config.train.words=-1"], "at least 0"),
        (["--config.model.dim=1.5"], "whole number"),
        pytest.param(["--config.train.batch_rows=6"], "multiple of 4", marks=needs_four_devices),
        (["--config.train.objective=window"], "model.lexicon"),
        (["--encoding=klingon"], "Unknown encoding"),
        (["--config=nothing.py"], "No config file"),
        (["--corpus=missing.txt"], "missing.txt matches no files"),
        (["--corpus=not_a_data_set"], "not_a_data_set matches no files"),
    ],
)
def test_bad_settings_are_refused_before_any_work(train, flags, message):
    assert message in train(*flags, fails=True)
    assert not Path("run/run.json").exists()


def test_an_empty_corpus_is_named(train):
    Path("blank.txt").write_text("\n \n")
    assert "blank.txt is empty" in train(corpus="blank.txt", fails=True)


def test_a_stray_argument_is_rejected(train):
    with pytest.raises(SystemExit, match="2"):
        train("--config.model.word_path", "False")


def test_every_config_loads_and_only_quickstart_writes_outside_runs():
    configs = {name: read_config(name) for name in named_configs()}
    assert [n for n, config in configs.items() if config.workdir != f"runs/{n}"] == ["quickstart"]
    assert configs["paper_2016"].model.encoder_layers == 3


def test_a_languages_recipe_applies_everywhere_and_yields_to_the_user():
    usual = configure({"language": "tr"})
    assert usual.noise.diacritics == 0.25 != Config().noise.diacritics
    assert (
        read_config("tr_bisru").model
        == read_config("en_bisru", {"language": "tr"}).model
        == usual.model
    )
    assert read_config("tr_bisru", {"noise.diacritics": 0.1}).noise.diacritics == 0.1


def test_continuing_takes_the_bases_network_unless_the_user_asks_for_another():
    base = rove_jax.load("ru").saved
    assert shaped_like(base, read_config("ru_bisru")).model.alphabet_size == 80
    with pytest.raises(RoveError, match=r"model\.dim=256, which cannot change to 64"):
        shaped_like(base, read_config("ru_bisru", {"model.dim": 64}))


def test_a_corpus_smaller_than_a_batch_trains_or_names_the_setting():
    texts, settings = ["one", "two words"], TINY | {"train.words": 2000}
    with pytest.raises(RoveError, match="min_count"):
        rove_jax.train(texts, config=settings)
    model = rove_jax.train(iter(texts), "tr", config=settings | {"targets.min_count": 1})
    assert set(model.words) == {"one", "two", "words"}
    assert model.most_similar("wordss", 1)[0][0] == "words"
    assert model.saved.config.n_begin == configure({"language": "tr"}).model.n_begin == 4
    assert not list(Path().iterdir())


def test_the_papers_recipe_draws_a_windows_words_together():
    settings = PAPER_RECIPE | TINY | {"model.encoder": "lstm", "model.encoder_layers": 1}
    model = rove_jax.train(topical_lines(), config=settings)
    assert topic_gap(model) > 0.3 > 3 * topic_gap(untrained(model))


def test_another_encoder_takes_the_bisrus_place_and_rare_words_stay_private():
    lines = [*topical_lines(), "apple hunter2 wolfeschlegel", "wolfeschlegel lemon"]
    model = rove_jax.train(lines, config=TINY | {"model.encoder": "cnn"})
    assert model.encode_words("the orchesrta").readings[1] == "orchestra"
    assert set(model.saved.words[2:]) == {word for topic in TOPICS for word in topic}


class FakeTeacher:
    """Groups words by their place in a topic, which nothing in the corpus hints at."""

    device = types.SimpleNamespace(type="cpu")

    def __init__(self, patience=math.inf):
        self.asked, self.patience = [], patience
        self.places = {word: i for topic in TOPICS for i, word in enumerate(topic)}

    def encode(self, texts, **options):
        if len(self.asked) >= self.patience:
            raise KeyboardInterrupt
        self.asked += texts
        counts = [
            np.bincount([self.places[w] for w in text.split()], minlength=10) for text in texts
        ]
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_a_sentence_teacher_gives_the_meaning(monkeypatch):
    monkeypatch.setattr(teacher, "load_sentence_model", lambda name: FakeTeacher())
    model = rove_jax.train(
        topical_lines(), teacher="a/b", config=TINY | {"targets.word_list": False}
    )
    assert topic_gap(model, list(zip(*TOPICS, strict=True))) > 0.4 > 4 * topic_gap(model)


class LetterTeacher(FakeTeacher):
    """Takes the words that start with one letter to mean the same."""

    def encode(self, texts, **options):
        self.asked += texts
        firsts = ([ord(word[0].lower()) % 16 for word in text.split()] for text in texts)
        counts = [np.bincount(codes, minlength=16) for codes in firsts]
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_a_language_needs_only_a_teacher_and_ends_with_scores(monkeypatch, rove):
    fake = LetterTeacher()
    monkeypatch.setattr(teacher, "load_sentence_model", lambda name: fake)
    monkeypatch.setattr(word_list, "_LINES", 4000)
    small = ["--config.targets.max_words=1000", "--config.targets.spelling_words=40000"]
    out = rove("train", "--language=el", "--teacher=a/letters", *TINY_FLAGS, *small)
    model = rove_jax.load("runs/el")
    assert model.encode_words("Κιβέρνηση").readings == ["κυβέρνηση"]
    assert "ένας" in fake.asked
    assert model.similarity("κόσμος", "καλά") > 0.25 + model.similarity("κόσμος", "μόνος")
    header, *rows = out.splitlines()[-5:]
    assert header.split()[-3:] == ["RoVe", "Character", "TF-IDF"]
    ours, tfidf = map(float, rows[2].split()[-2:])
    assert "teacher" in rows[2]
    assert ours > tfidf + 0.1 > 0.1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --language, --init-from or --config"),
        (["--language=el"], "--corpus, or a sentence-transformers model"),
        (["--language=xx", "--teacher=a/b"], "wordfreq has no list for 'xx'"),
        (["--language=Greek"], "language is a code"),
        (["--language=ru", "--init-from=en"], "is a model for language=en"),
    ],
)
def test_a_run_without_a_config_says_what_it_lacks(rove, flags, message):
    assert message in rove("train", *flags, fails=True)


def test_the_teachers_cache_resumes_and_computes_each_text_once(monkeypatch):
    texts, fakes = topical_lines(40), [FakeTeacher(patience=20), FakeTeacher()]
    monkeypatch.setattr(teacher, "_SHARD_TEXTS", 10)
    monkeypatch.setattr(teacher, "load_sentence_model", lambda name: fakes[bool(fakes[0].asked)])
    with pytest.raises(KeyboardInterrupt):
        teacher.SentenceTeacher("a/b", Path()).vectors(texts)
    found = teacher.SentenceTeacher("a/b", Path()).vectors(texts * 2)
    assert sorted(fakes[0].asked + fakes[1].asked) == sorted(texts)
    np.testing.assert_allclose(found, FakeTeacher().encode(texts * 2), atol=1e-3)


def test_a_missing_teacher_file_is_named(train):
    assert "glove.txt" in train("--config.targets.teacher=glove.txt", fails=True)


def test_a_teacher_gives_the_meaning_even_of_words_outside_the_corpus():
    # These groups cut across the corpus's topics, so only the teacher knows them.
    groups = [
        [topic[i] for topic in TOPICS] + [extra]
        for i, extra in enumerate(["zebra", "quartz", "jigsaw"])
    ]
    vectors = np.repeat(np.eye(3, 5), 4, axis=0)
    write_word2vec(
        "teacher.txt", [word.title() for group in groups for word in group], vectors, binary=False
    )
    model = rove_jax.train(topical_lines(), config=TINY | {"targets.teacher": "teacher.txt"})
    assert topic_gap(model, groups) > 0.4


def test_new_letters_change_no_vector(tiny):
    grown = rove_jax.Embedder(with_alphabet(tiny.saved, tiny.saved.alphabet + "жук"))
    text = "apple lemon жук ж"
    np.testing.assert_allclose(grown.encode(text), tiny.encode(text), atol=1e-6)


def test_continuing_learns_a_new_script_and_keeps_the_old(tiny):
    topics = [
        ["жук", "муха", "пчела", "оса", "комар"],
        ["нож", "вилка", "ложка", "чашка", "блюдце"],
    ]
    model = rove_jax.train(
        topical_lines(600, topics),
        init_from=tiny,
        config={"train.words": 80_000, "train.batch_rows": 8},
    )
    assert model.encode_words("пчила").readings == ["пчела"]
    assert set("жук") < set(model.saved.alphabet)
    assert topic_gap(model, topics) > 0.2 > 2 * topic_gap(tiny, topics)
    kept = np.sum(
        model.encode(tiny.words, normalize=True) * tiny.encode(tiny.words, normalize=True), axis=1
    )
    assert kept.mean() > 0.99
    assert dataclasses.replace(model.saved.config, precision="float32") == tiny.saved.config


def test_continuing_learns_a_domains_words_but_not_its_typos(rove, english):
    brands = "zelvaro quintrel pargon stellix norvane printo tablez cardix lumetra okandi"
    drugs = "velotrexine parazolid montrevast flurbatine dexolimab tranzepil"
    names, rng = f"{brands} {drugs}".split(), np.random.default_rng(0)
    frames = [
        "I did not receive my {} parcel and the delivery is late",
        "the doctor told me to take {} because of the pain",
        "please cancel the {} order and refund my account",
    ]
    lines = [rng.choice(frames).format(rng.choice(names)) for _ in range(3000)]
    Path("tickets.txt").write_text("\n".join(rove_jax.add_noise(lines, 0.03, kind="typing")))
    out = rove("train", "--init-from=en", "--corpus=tickets.txt")
    model = rove_jax.load("runs/en_continued")
    assert any(f"-> {name}" in out for name in names)

    def read(model, words):
        return np.array([model.encode_words([word]).readings[0] for word in words])

    assert (read(english, names) != names).sum() >= 4
    assert read(model, names).tolist() == names
    typos = rove_jax.add_noise(names * 10, 1.0, kind="edit")
    nearest = [found[0][0] for found in model.most_similar(typos, topn=1)]
    assert np.mean(np.array(nearest) == names * 10) >= 0.85
    assert np.mean(read(model, typos) == names * 10) >= 0.85
    assert set(model.saved.words) - set(english.saved.words) == set(names)

    sample = sample_datasets("similarity", "en")[0]
    scores = evaluate({"old": english, "new": model}, sample, levels=(0, 0.3), kinds=["edit"])
    old, new = np.reshape([r.mean for r in scores if r.metric == "Spearman"], (2, 2))
    assert (new > old - 0.005).all()


def test_continuing_from_a_model_without_a_lexicon_stays_in_its_space():
    base = rove_jax.load(ROOT / "tests/fixtures/format_2_run")
    model = rove_jax.train(topical_lines(), init_from=base, config=TINY)
    old, new = (m.encode(base.words, normalize=True) for m in (base, model))
    assert np.sum(old * new, axis=1).min() > 0.95
    assert model.encode_words("orchesrta").readings == ["orchestra"]


def test_one_string_is_not_a_corpus():
    with pytest.raises(RoveError, match="not one string"):
        rove_jax.train("corpus.txt")
