import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import TINY_FLAGS, TOPICS, needs_data

import rove_jax
from rove_jax import RoveError
from rove_jax.evaluation import baselines, data, tasks
from rove_jax.evaluation.runner import evaluate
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
    assert [corrections for _, corrections in tasks.find_typos(dataset)] == [{0: "the", 5: "food"}]
    # The recorder's vectors point the same way for "tree" and "reed", and another way for "cat".
    found = clean_scores(
        Recorder(), "typos", ["tree", "trees"], ["reed", "cat"], [0, 0], common_words=["tree"]
    )
    assert found == {"top 1": 0.5}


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
        ("sentiment", "text,label\n", "no rows"),
    ],
)
def test_bad_data_names_the_cause(task, content, message):
    with pytest.raises(RoveError, match=message):
        user_data(task, content)


def test_the_newest_finished_run_is_scored_and_named(rove, tiny_run):
    for age, name in enumerate(["runs/grid/deeper", "runs/new", "runs/old"]):
        shutil.copytree(tiny_run, name)
        os.utime(f"{name}/model/rove.json", (0, 1000 - age))
    printed = rove(
        "eval", "--task=all", "--data=sample", "--seeds=2", "--json=out.json", "--plot=out.png"
    )
    assert printed.startswith("Model: runs/new ")
    assert "too small to quote" in printed
    assert "papers' protocol" in printed
    results = json.loads(Path("out.json").read_text())["results"]
    assert {r["system"] for r in results} == {"RoVe", "untrained", "raw BME"}
    assert {r["task"] for r in results} == set(data.PUBLIC_SETS)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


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


@pytest.mark.parametrize(
    "spec", ["word2vec", "word2vec:own.txt", "fasttext", "symspell", "python:own.py:Mine"]
)
def test_baselines_know_the_topics(spec, tiny, monkeypatch):
    from rove_jax.evaluation import peers

    monkeypatch.setitem(peers._SKIP_GRAM, "vector_size", 8)
    monkeypatch.setitem(peers._SKIP_GRAM, "epochs", 30)
    write_word2vec(
        "own.txt", [w for topic in TOPICS for w in topic], np.repeat(np.eye(3), 10, axis=0), False
    )
    Path("own.py").write_text(
        "class Mine:\n def encode(self, ts): return [[t[-1] == 'e', t[-1] == 'n'] for t in ts]"
    )
    encoder = baselines.build_baseline(spec, tiny)
    pairs = ["apple", "apple"], ["orange", "violin"]
    assert clean_scores(encoder, "paraphrase", *pairs, [1, 0]) == {"ROC AUC": 1}
    if spec == "symspell":
        assert np.array_equal(*encoder.encode(["vioiln", "violin"]))


def test_character_ngrams_follow_spelling(tiny):
    encoder = baselines.build_baseline("ngrams", tiny)
    assert clean_scores(encoder, "paraphrase", ["apple"] * 2, ["aple", "pear"], [1, 0]) == {
        "ROC AUC": 1
    }


def test_the_grid_writes_its_page_and_resumes(rove, corpus_file):
    command = [
        "grid",
        "--words=3000",
        "--languages=en",
        "--only=bisru,paper_2016",
        "--data=sample",
        "--seeds=1",
    ]
    command += [f"--config.data.corpus={corpus_file}", *TINY_FLAGS]
    assert "en: biSRU" in rove(*command)
    page = Path("runs/grid/papers.md").read_text("utf-8")
    assert "| papers' loss, 2016 LSTM | " in page
    assert "en: generated typos, top 1 in context" in page.partition("## What context adds")[2]
    assert "| published: biSRU | .715/.687/.644 |" in page
    assert len(list(Path("runs/grid/images").iterdir())) == 3
    assert "en: biSRU" not in rove(*command)
    assert Path("runs/grid/papers.md").read_text("utf-8") == page


# Plain Python counts give 0.882 on ParaPhraser, and 0.888 once «», “” and "" are one quote.
@needs_data
@pytest.mark.parametrize(("language", "expected"), [("en", 0.751), ("ru", 0.888)])
def test_raw_bme_matches_the_reference_score(language, expected):
    (dataset,) = data.public_datasets("paraphrase", language)
    (result,) = evaluate({"raw": baselines.raw_bme(rove_jax.load(language))}, dataset, levels=[0])
    assert result.mean == pytest.approx(expected, abs=0.005)
