import dataclasses
import hashlib
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from conftest import TOPICS, needs_data
from sklearn.feature_extraction.text import TfidfVectorizer

import rove_jax
from rove_jax import RoveError
from rove_jax.cli import main
from rove_jax.datasets.matching_sets import Join
from rove_jax.evaluation import baselines, classifiers, controls, data, matching, peers, tasks
from rove_jax.evaluation.alignment import align
from rove_jax.evaluation.runner import evaluate
from rove_jax.evaluation.spell_checker import Corrected, SpellChecker, spell_checker
from rove_jax.evaluation.tfidf import tfidf
from rove_jax.io.writers import write_word2vec


class Angles:
    """Reads a text as an angle in degrees, so that every cosine is known."""

    def encode(self, texts):
        angles = np.radians([float(text) for text in texts])
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)


class Recorder:
    def __init__(self):
        self.seen = []

    def encode(self, texts):
        self.seen.append(texts)
        return np.float32([[len(text), text.count("e")] for text in texts])


def clean_scores(encoder, task, first, second, labels, **options):
    dataset = data.Dataset(task, "test", "en", first, second, np.array(labels))
    return {r.metric: r.mean for r in evaluate({"x": encoder}, dataset, levels=[0], **options)}


def test_matching_is_the_mean_of_its_joins():
    first = Join(["10", "80", "50"], ["0", "90", "60"], [{0}, {0, 1}, {0}])
    both = matching.MatchingSet("test", "en", [first, Join(["5"], ["170", "20"], [{1}])])
    (result,) = evaluate({"x": Angles()}, both, levels=[0])
    assert (result.rows, result.metric, result.mean) == (4, "top 1", pytest.approx((2 / 3 + 1) / 2))


def test_matching_a_users_pairs(rove):
    rows = ["dvpfx850,DVP-FX850", ",DVP-FX820", "gardn hose,garden hose", "desk lamp,garden hose"]
    Path("a.csv").write_text("\n".join(["Query,Match", *rows, ",desk lamps", "unanswered,"]))
    flags = ["--task=matching", "--data=a.csv", "--noise=0", "--no-controls"]
    printed = rove("eval", *flags, "--baselines=tfidf,rapidfuzz").splitlines()
    assert printed[0] == "matching: a.csv, 3 rows (4 candidates)"
    assert [line.split() for line in printed[3:6]] == [
        [name, "0.667"] for name in ("RoVe", "TF-IDF", "rapidfuzz")
    ]
    Path("a.csv").write_text("query,match\na,b")
    assert "one other candidate" in rove("eval", *flags, fails=True)


def test_rapidfuzz_classifies_by_the_nearest_row_and_sits_out_other_tasks():
    def rows(texts, labels, **train):
        return data.Dataset("classification", "test", "en", texts, [], np.array(labels), **train)

    train = rows(["red apple", "diesel engine", "green apple"], [0, 1, 0])
    test = rows(["gren aple", "engine", "apple"], [0, 1, 1], train=train)
    systems = {"x": peers.Rapidfuzz()}
    assert [r.mean for r in evaluate(systems, test, levels=[0])] == pytest.approx([2 / 3] * 2)
    assert not list(evaluate(systems, data.sample_datasets("similarity", "en")[0]))


def test_pair_metrics_by_hand():
    pairs = ["0"] * 4, ["0", "60", "90", "180"]
    assert clean_scores(Angles(), "paraphrase", *pairs, [1, 0, 1, 0]) == {"ROC AUC": 0.75}
    found = clean_scores(Angles(), "similarity", *pairs, [5, 2.5, 0, 1])
    assert found == pytest.approx({"Spearman": 1 - 6 * 2 / (4 * 15), "MSE": 0.2**2 / 4})


def test_sentiment_is_never_scored_on_what_it_was_fitted_to():
    texts, labels = [str(n) for n in range(200)], np.arange(200) % 2

    class Memorising:
        def encode(self, texts):
            return np.eye(200)[[int(text) for text in texts]]

    assert clean_scores(Memorising(), "sentiment", texts, texts, labels)["logistic AUC"] == 0.5
    found = clean_scores(Angles(), "sentiment", texts[:90], texts[:90], np.arange(90) >= 45)
    assert min(found.values()) > 0.99


def test_typos_are_aligned_and_never_answer_themselves():
    dataset = data.Dataset(
        "typos",
        "",
        "en",
        ["Teh cat, alot of fod!", "fine"],
        ["The cat a lot of food", "fine"],
        np.zeros(2),
    )
    aligned = [(text.corrections, text.right) for text in align(dataset)]
    assert aligned == [({0: "the", 5: "food"}, [1, 4]), ({}, [0])]
    # The recorder's vectors point the same way for "tree" and "reed", and another way for "cat".
    found = clean_scores(
        Recorder(), "typos", ["tree", "trees"], ["reed", "cat"], [0, 0], common_words=["tree"]
    )
    assert found == {"top 1": 0.5}


class Reader:
    """Reads words by a table, and by the word before if the table has the pair."""

    def __init__(self, table):
        self.table = table

    def encode_words(self, words):
        pairs = zip(["", *words], words, strict=False)
        readings = [self.table.get(pair, self.table.get(pair[1], pair[1])) for pair in pairs]
        return SimpleNamespace(readings=readings)


def test_readings_by_hand():
    typed = ["Teh cat came form home.", "Fill the form, maybe tomorow", "@maybe hello"]
    meant = ["The cat came from home.", "Fill the form, maybe tomorrow", "@maybe hello"]
    reader = Reader({"teh": "the", ("came", "form"): "from", "maybe": "may be"})
    checker = SpellChecker("checker", [("the", 9), ("form", 5), ("from", 9), ("car", 1)], str.lower)
    systems = {
        "reader": reader,
        "vectors only": Recorder(),
        "one": Corrected(checker, Recorder()),
        "another": Corrected(checker, Angles()),
    }
    results = evaluate(systems, data.Dataset("readings", "", "en", typed, meant, np.zeros(3)))
    assert [(r.system, r.metric, r.mean) for r in results] == [
        ("reader", "errors mended", 2 / 3),
        ("reader", "right words kept", 7 / 8),
        ("checker", "errors mended", 1 / 3),
        ("checker", "right words kept", 6 / 8),  # "cat" and "came" become "car".
    ]
    alone = clean_scores(reader, "readings", ["Teh", "dont", "ok"], ["the", "don't", "ok"], [0] * 3)
    assert alone == {"errors mended": 0.5, "without apostrophes": 1}


def test_classification_fits_on_ten_rows_of_each_class_and_scores_other_rows(monkeypatch):
    fit, fitted = classifiers.linear_for_classes, []
    monkeypatch.setattr(
        classifiers, "linear_for_classes", lambda x, y: fitted.append((x, y)) or fit(x, y)
    )
    angles = [*range(30), *range(120, 150), *range(240, 247)]
    texts, labels = list(map(str, angles)), np.array(angles) // 120
    train = data.Dataset("classification", "", "en", texts, texts, labels)
    # The last text lies among class 0, and is labelled 2.
    test = data.Dataset(
        "classification",
        "",
        "en",
        ["5.5", "130.5", "243.5", "9.5"],
        [],
        np.array([0, 1, 2, 2]),
        train,
    )
    scores = {r.metric: r.mean for r in evaluate({"x": Angles()}, test, levels=[0])}
    assert scores == {"accuracy": 0.75, "accuracy, 10 a class": 0.75}
    sizes = [np.bincount(y).tolist() for _, y in fitted]
    assert sizes == [[30, 30, 7]] + [[10, 10, 7]] * tasks.DRAWS
    assert len({x.tobytes() for x, _ in fitted}) == 1 + tasks.DRAWS


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_cross_validation_gives_memorising_no_credit(layout):
    texts, labels = [str(n) for n in range(100)], np.arange(100) % 4
    encoder = SimpleNamespace(encode=lambda texts: layout(np.eye(100)[list(map(int, texts))]))
    assert set(clean_scores(encoder, "classification", texts, texts, labels).values()) == {0.25}


def test_the_classifier_ignores_the_scale_of_a_systems_vectors():
    vectors, labels = np.random.default_rng(0).normal(size=(60, 8)), np.arange(60) % 3
    first, second = (
        classifiers.linear_for_classes(x, labels).predict_proba(x) for x in (vectors, vectors / 500)
    )
    assert first == pytest.approx(second, abs=1e-4)


def test_the_sentiment_classifier_minimises_the_documented_objective():
    vectors, labels = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    vectors[:, 0] = 7 * (vectors[:, 0] + labels)
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)

    def objective(w):
        margins = (2 * labels - 1) * (standard @ w[1:] + w[0])
        return 0.01 * np.logaddexp(0, -margins).sum() + w[1:] @ w[1:] / 2

    best = scipy.optimize.minimize(objective, np.zeros(4)).x
    found = classifiers.linear_for_sentiment(vectors, labels).decision_function(vectors)
    assert found == pytest.approx(standard @ best[1:] + best[0], abs=0.01)


@pytest.mark.parametrize("task", ["similarity", "typos"])
def test_sparse_tfidf_scores_as_its_dense_vectors_do(task):
    (dataset,) = data.sample_datasets(task, "en")
    common = ["recieved", "dress", "liberty", "board"] if task == "typos" else []
    known = common + dataset.second if common else dataset.first + dataset.second
    reference = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True).fit(
        known
    )
    dense = SimpleNamespace(encode=lambda texts: reference.transform(texts).toarray())
    ours, theirs = (
        [r.mean for r in evaluate({"x": encoder}, dataset, common_words=common)]
        for encoder in (tfidf(), dense)
    )
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_tfidf_knows_only_the_text_that_it_was_given():
    Path("own.txt").write_text("apple pie\n")
    vectors = tfidf("own.txt").encode(["apple", "juror"])
    assert vectors.getnnz(axis=1).tolist() == [6 + 5 + 4, 0]
    train = data.Dataset("classification", "", "en", ["aa", "aaa", "bb"], [], np.array([0, 0, 1]))
    seen = []
    spy = SimpleNamespace(adapted_to=lambda texts: seen.extend(texts) or Recorder())
    list(evaluate({"x": spy}, dataclasses.replace(train, first=["c", "d", "e"], train=train)))
    assert seen == train.first


def test_the_spell_checker_changes_only_misspelt_words():
    text = "Recieve  {}: U.S. 4x4s, Ann's\t(https://exmple.org/adress) @adress #adress\n{}!"
    found = spell_checker("en").correct(text.format("teh parcl", "LIBRARY"))
    assert found == text.format("the parcel", "LIBRARY").replace("Recieve", "Receive")


def test_other_languages_correct_by_wordfreq(monkeypatch):
    monkeypatch.setattr("rove_jax.evaluation.spell_checker.DICTIONARY_WORDS", 5000)
    checker = spell_checker.__wrapped__("tr")
    assert checker.correct("IŞIK için teşekür, İstanbl!") == "IŞIK için teşekkür, İstanbul!"
    with pytest.raises(RoveError, match="no list of words for 'xx'"):
        spell_checker("xx")


def test_a_remembering_encoder_meets_each_text_once():
    inner = Recorder()
    encoder = baselines.Remembering(inner)
    encoder.encode(["tree", "a"])
    assert encoder.encode(["bee", "tree", "bee"]).tolist() == [[3, 2], [4, 2], [3, 2]]
    assert inner.seen == [["tree", "a"], ["bee"]]


def test_every_system_sees_the_same_noise_and_fits_on_clean_text():
    first, second = Recorder(), Recorder()
    (dataset,) = data.sample_datasets("sentiment", "en")
    results = list(evaluate({"a": first, "b": second}, dataset, levels=[0.3], seeds=2))
    assert first.seen == second.seen
    assert first.seen[0] == dataset.first != first.seen[1] != first.seen[2]
    assert len(results[0].scores) == 2


def user_data(task, content, **options):
    Path("my.csv").write_text(content)
    return data.user_dataset(task, "my.csv", "en", **options)


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("TRUE", "false"), ("pos", "neg"), ("1,0", "-1")]
)
def test_labels_and_which_is_positive(yes, no):
    dataset = user_data("paraphrase", f"Text1;Text2;Label\na;b;{no}\n;;\nc;;{yes}\n")
    assert (dataset.labels.tolist(), dataset.second) == ([0, 1], ["b", ""])
    assert dataset.note == f"positive class: {yes.lower().removesuffix(',0')!r}"


def test_decimal_commas_and_own_names():
    dataset = user_data("similarity", "a;b;c\nx;y;4,5\nx;z;1.25", columns=["b", "a", "c"])
    assert (dataset.first, dataset.labels.tolist()) == (["y", "z"], [4.5, 1.25])
    assert user_data(
        "paraphrase", "q1,q2,label\na,b,same\na,c,other", positive="Same"
    ).labels.tolist() == [1, 0]


def test_classes_are_any_names_or_numbers():
    names = ["10000001", "10000002", "yes", "No"]
    dataset = user_data("classification", "Text,Intent\n" + "".join(f"a,{n}\n" for n in names * 5))
    assert (dataset.labels[:4].tolist(), dataset.note) == ([0, 1, 3, 2], "4 classes")


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("paraphrase", "q1,q2,label\na,b,1\nc,d,1", "only one class"),
        ("paraphrase", "q1,q2,label\na,b,same\nc,d,other", "--positive"),
        ("paraphrase", "q1,q2,label\na,b,1\nc,d,0\ne,f,-1", "--positive"),
        ("paraphrase", "q1,q2,label\na,b,1\nc,d,", "Line 3 .* no label"),
        ("similarity", "q1,q2,score\na,b,high", "Line 2 .* not a number"),
        ("sentiment", "text\na", "no column named 'label'"),
        ("sentiment", "text,label\na,1\nb,0", "needs 5 of each"),
        ("classification", "text,label\na,x\nb,y", "needs 5 of each"),
        ("sentiment", "text,label\n", "no rows"),
    ],
)
def test_bad_data_names_the_cause(task, content, message):
    with pytest.raises(RoveError, match=message):
        user_data(task, content)


def test_the_newest_finished_run_is_scored_and_named(capfd, tiny_run):
    for age, name in enumerate(["runs/grid/deeper", "runs/new", "runs/old"]):
        shutil.copytree(tiny_run, name)
        os.utime(f"{name}/model/rove.json", (0, 1000 - age))
    flags = ["--task=all", "--data=sample", "--seeds=2", "--baselines=symspell+tfidf"]
    assert main(["eval", *flags, "--json=out.json", "--plot=out.png"]) == 0
    printed, messages = capfd.readouterr()
    assert "Model: runs/new " in messages
    assert "Model:" not in printed
    assert "  SymSpell, then TF-IDF " in printed
    assert "too small to quote" in printed
    assert "papers' protocol" in printed
    results = json.loads(Path("out.json").read_text())["results"]
    assert {r["system"] for r in results} == {
        "RoVe",
        "untrained",
        "raw BME",
        "symspell+tfidf",
        "SymSpell",
    }
    assert {r["task"] for r in results} == {*data.PUBLIC_SETS, "matching"}
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_the_controls_can_be_left_out_and_pictures_have_readable_names(rove):
    flags = ["--task=similarity", "--data=sample", "--noise=0", "--baselines=tfidf"]
    printed = rove("eval", *flags, "--no-controls", "--plot=out.svg")
    assert {line.split()[0] for line in printed.splitlines() if line[:1] == " "} == {
        "RoVe",
        "TF-IDF",
    }
    assert "TF-IDF" in Path("out.svg").read_text()
    assert "Unknown baseline 'nope'" in rove(
        "eval", *flags, "--baselines=symspell+nope", fails=True
    )


def test_missing_data_is_said_and_never_replaced_by_the_sample(rove, monkeypatch):
    assert "no data set for entailment in 'tr'" in rove(
        "eval", "--task=entailment", "--model=tr", fails=True
    )
    monkeypatch.delenv("ROVE_DATA_DIR", raising=False)
    assert "en/sst/test.txt is missing" in rove("eval", "--task=sentiment", fails=True)


def test_a_users_names_stay_text_and_their_file_stays(rove, tiny_run):
    name = r"$\nonsense<b>$.csv"
    Path(name).write_text("q1,q2,label\napple,lemon,1\napple,brake,0\n")
    command = ["eval", "--task=paraphrase", "--model", tiny_run, "--data", name]
    rove(*command, "--plot=out.svg")
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
    assert "also the input" in rove(*command, "--json", name, fails=True)


@pytest.mark.parametrize(("flag", "name"), [("--json", "out.json"), ("--plot", "out.svg")])
def test_eval_replaces_only_its_own_unchanged_output(rove, tiny_run, flag, name):
    command = ["eval", "--task=similarity", "--data=sample", "--noise=0", "--no-controls"]
    command += ["--model", tiny_run, flag, name]
    Path(name).write_text("mine")
    assert "--force" in rove(*command, fails=True)
    assert Path(name).read_text() == "mine"
    rove(*command, "--force")
    rove(*command)
    assert "Spearman" in Path(name).read_text()
    Path(name).write_text("edited")
    assert "--force" in rove(*command, fails=True)


@pytest.mark.parametrize(
    "spec",
    [
        "word2vec",
        "word2vec:own.txt",
        "fasttext",
        "symspell",
        "python:own.py:Mine",
        "wordllama",
        "symspell+wordllama",
        "symspell+word2vec:own.txt",
    ],
)
def test_baselines_know_the_topics(spec, english, corpus_file, monkeypatch):
    monkeypatch.setitem(peers._SKIP_GRAM, "vector_size", 8)
    write_word2vec(
        "own.txt", [w for topic in TOPICS for w in topic], np.repeat(np.eye(3), 10, axis=0), False
    )
    Path("own.py").write_text(
        "class Mine:\n def encode(self, ts): return [[t[-1] == 'e', t[-1] == 'n'] for t in ts]"
    )
    encoder = baselines.build_baseline(spec, english, [str(corpus_file)], epochs=30)
    pairs = ["apple", "apple"], ["orange", "violin"]
    assert clean_scores(encoder, "paraphrase", *pairs, [1, 0]) == {"ROC AUC": 1}
    if spec.startswith("symspell"):
        assert np.array_equal(*encoder.encode(["vioiln", "violin"]))


def test_a_lost_corpus_gives_way_to_the_languages_and_says_so(capfd, monkeypatch):
    Path("corpora/en").mkdir(parents=True)
    Path("corpora/en/named.txt").write_text("named text")
    Path("own.txt").write_text("own text")
    monkeypatch.setenv("ROVE_DATA_DIR", ".")
    monkeypatch.setattr(peers, "fasttext", lambda source, language, epochs: source.corpus)

    def corpus_for(recorded, text, language="en"):
        files = [{"sha256": hashlib.sha256(text.encode()).hexdigest()}]
        saved = SimpleNamespace(training={"config": {"data": {"corpus": recorded}}, "files": files})
        chosen = baselines.build_baseline(
            "fasttext", SimpleNamespace(saved=saved, language=language)
        )
        return chosen, "--corpus" in capfd.readouterr().err

    assert corpus_for(["own.txt"], "own text") == (("own.txt",), False)
    assert corpus_for([], "named text") == ((), False)
    assert corpus_for([], "own text") == corpus_for(["moved.txt"], "own text") == ((), True)
    assert corpus_for(["own.txt"], "another file of that name") == ((), True)
    monkeypatch.setattr("rove_jax.datasets.builders.find_tfds", pytest.fail)
    assert corpus_for(["wikipedia"], "a folder's text") == ((), True)
    with pytest.raises(RoveError, match="--corpus"):
        corpus_for([], "own text", "xx")


def test_a_run_folder_leads_the_baselines_to_its_corpus(rove, tiny_run, corpus_file, monkeypatch):
    sources = []
    monkeypatch.setattr(peers, "fasttext", lambda data, *_: sources.append(data) or Recorder())
    flags = ["--task=similarity", "--data=sample", "--noise=0", "--no-controls"]
    rove("eval", *flags, "--model", tiny_run, "--baselines=fasttext")
    assert [source.corpus for source in sources] == [(str(corpus_file),)]


def test_character_ngrams_follow_spelling(english):
    encoder = baselines.build_baseline("ngrams", english)
    assert clean_scores(encoder, "paraphrase", ["apple"] * 2, ["aple", "pear"], [1, 0]) == {
        "ROC AUC": 1
    }


# Plain Python counts give 0.882 on ParaPhraser, and 0.888 once «», “” and "" are one quote.
@needs_data
@pytest.mark.parametrize(("language", "expected"), [("en", 0.751), ("ru", 0.888)])
def test_raw_bme_matches_the_reference_score(language, expected):
    (dataset,) = data.public_datasets("paraphrase", language)
    (result,) = evaluate({"raw": controls.raw_bme(rove_jax.load(language))}, dataset, levels=[0])
    assert result.mean == pytest.approx(expected, abs=0.005)


# Each figure was measured apart from this package, with the baseline's own library.
@needs_data
@pytest.mark.parametrize(
    ("spec", "task", "metric", "expected"),
    [
        ("wordllama", "similarity", "Spearman", 0.828),
        ("symspell+wordllama", "similarity", "Spearman", 0.827),
        ("symspell+random", "readings", "without apostrophes", 0.783),
        ("tfidf", "classification", "accuracy", 0.905),
    ],
)
def test_rivals_match_their_reference_scores(spec, task, metric, expected, english):
    dataset = data.public_datasets(task, "en")[0]
    results = evaluate(baselines.build_baselines([spec], english), dataset, levels=[0])
    assert {r.metric: r.mean for r in results}[metric] == pytest.approx(expected, abs=0.002)


def test_the_classifier_gets_a_row_in_classification_alone(rove, monkeypatch):
    monkeypatch.setattr(tasks, "DRAWS", 1)
    words = {"fruit": "apple pear plum lemon mango", "cars": "engine wheel brake clutch diesel"}
    rows = [f"{word},{label}" for label, some in words.items() for word in some.split()]
    Path("rows.csv").write_text("\n".join(["text,label", *rows]))
    flags = ["--classifier", "--no-controls", "--noise", "0", "--json", "scores.json"]
    rove("eval", "--task", "classification", "sentiment", "--data", "rows.csv", *flags)
    results = json.loads(Path("scores.json").read_text())["results"]
    found = [(r["task"], r["scores"]) for r in results if r["system"] == "RoveClassifier"]
    assert found == [("classification", [1.0])] * 2
