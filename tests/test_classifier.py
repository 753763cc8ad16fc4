import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import TOPICS
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import rove_jax
from rove_jax import RoveError
from rove_jax.evaluation.classifiers import linear_for_classes
from rove_jax.serving.neighbors import unit
from rove_jax.sklearn import RoveClassifier
from rove_jax.training import heads
from rove_jax.training.classifier_run import held_out_split
from rove_jax.training.data.labelled import Labelled, Packer
from rove_jax.training.recipes.fine_tuning import FineTuning, left_out_scores

NAMES = np.array(["fruit", "cars", "music"])
FEW = ["my parcel never arrived", "where is my delivery", "I was charged twice", "refund me"]


def topical(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    return [" ".join(rng.choice(TOPICS[label], 3)) for label in labels], labels


def with_keywords(count, seed):
    """The class lies in one common word, which the shipped model all but ignores."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    words = rng.choice(np.ravel(TOPICS), (count, 14))
    words[:, 2] = np.array(["with", "from", "for"])[labels]
    return [" ".join(row) for row in words], labels


@pytest.fixture(scope="module")
def tuned(english):
    texts, labels = with_keywords(150, seed=0)
    return RoveClassifier(english, max_steps=40).fit(texts, NAMES[labels])


@pytest.fixture(scope="module")
def saved(tuned, tmp_path_factory):
    tuned.save(folder := tmp_path_factory.mktemp("classifier"))
    return folder


def test_tuning_beats_any_head_on_frozen_vectors(english, tuned):
    (texts, labels), (unseen, answers) = with_keywords(150, seed=0), with_keywords(300, seed=1)
    noisy = rove_jax.add_noise(unseen, 0.2, kind="typing")
    frozen = RoveClassifier(english, max_steps=0).fit(texts, labels)
    linear = linear_for_classes(english.encode(texts), labels)
    rivals = frozen.score(noisy, answers), linear.score(english.encode(noisy), answers)
    assert tuned.score(unseen, NAMES[answers]) > 0.97
    assert tuned.score(noisy, NAMES[answers]) > max(rivals) + 0.05
    assert (frozen.embedder_, frozen.report_["steps"]) == (english, 0)
    assert english.fingerprint == rove_jax.load("en").fingerprint != tuned.embedder_.fingerprint


def test_labels_that_mean_nothing_stop_the_tuning_and_give_even_odds(english):
    texts = with_keywords(150, seed=0)[0]
    labels = np.random.default_rng(0).permutation(150) % 3
    classifier = RoveClassifier(english, max_steps=10_000).fit(texts, NAMES[labels])
    assert classifier.report_["steps"] < 100
    unseen, answers = with_keywords(300, seed=1)
    assert log_loss(answers, classifier.predict_proba(unseen)) < np.log(3) + 0.1


def test_the_four_kinds_of_prediction_agree(tuned):
    texts = [*with_keywords(20, seed=2)[0], "", "x" * 5000]
    shares = tuned.predict_proba(texts)
    assert list(tuned.classes_) == sorted(NAMES)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares[-2], 1 / 3)
    np.testing.assert_allclose(np.exp(tuned.predict_log_proba(texts)), shares)
    assert np.array_equal(tuned.classes_[shares.argmax(axis=1)], tuned.predict(texts))
    assert np.array_equal(tuned.decision_function(texts).argmax(axis=1), shares.argmax(axis=1))
    np.testing.assert_allclose(tuned.predict_proba(texts[3:4]), shares[3:4], atol=1e-4)
    assert (tuned.predict([]).shape, tuned.predict_proba([]).shape) == ((0,), (0, 3))


def test_training_and_serving_give_the_same_vectors():
    """In Russian, where the forms of a word share a row of meaning."""
    model = rove_jax.load("ru")
    texts = np.array(
        ["где моя посылка", "посылки нет", "верните деньги", "денег нет", "ok"], object
    )
    data, packer = Labelled(texts, np.array([0, 0, 1, 1, 1])), Packer(model.saved, texts)
    tuning, batches = FineTuning(model.saved, packer.occurrences, 2), packer.in_order(data)
    rng, state = np.random.default_rng(0), tuning.start()
    changes = jax.tree.map(lambda x: x + rng.normal(0, 0.05, x.shape).astype("f"), state.average)
    served = rove_jax.Embedder(tuning.model(state._replace(average=changes))).encode(texts)
    trained = tuning.vectors(state._replace(average=changes), batches)
    np.testing.assert_allclose(trained, unit(served), atol=1e-4)
    assert abs(served - model.encode(texts)).max() > 0.01


def reference_ridge(ridge):
    return KernelRidge(alpha=ridge, kernel="rbf", gamma=heads.NARROWNESS / 2)


def test_the_loss_is_that_of_refitting_without_each_text():
    vectors, labels = unit(np.random.default_rng(0).normal(1, 1, (14, 5))), np.arange(12) % 3
    found = left_out_scores(vectors, np.r_[labels, -1, -1], 3, 0.1)
    directions, targets = unit(vectors[:12] - vectors[:12].mean(axis=0)), np.eye(3)[labels] - 1 / 3
    for row in range(12):
        others = np.arange(12) != row
        fitted = reference_ridge(0.1).fit(directions[others], targets[others])
        np.testing.assert_allclose(found[row], fitted.predict(directions)[row] + 1 / 3, atol=1e-3)


@pytest.mark.parametrize(("centres", "tolerance"), [(400, 0.01), (100, 0.1)])
def test_the_kernel_head_is_kernel_ridge_regression(monkeypatch, centres, tolerance):
    monkeypatch.setattr(heads, "MOST_CENTRES", centres)
    monkeypatch.setattr(heads, "_ROWS_AT_ONCE", 128)
    vectors = np.random.default_rng(0).normal(0.5, 1, (600, 4)).astype(np.float32)
    labels, directions = vectors[:300, :3].argmax(axis=1), unit(vectors)
    directions, targets = unit(directions - directions[:300].mean(axis=0)), np.eye(3)[labels]
    fitted = reference_ridge(0.5).fit(directions[:300], targets - targets.mean(axis=0))
    (head,) = heads.kernel_heads(vectors[:300], labels, 3, [0.5])
    expected = fitted.predict(directions) + targets.mean(axis=0)
    np.testing.assert_allclose(head.logits(vectors), expected, atol=tolerance)


@pytest.mark.parametrize("classes", [2, 3])
def test_too_few_texts_get_the_linear_head(english, classes):
    texts, labels = FEW, np.array([0, 0, 1, classes - 1])
    classifier = RoveClassifier(english).fit(texts, labels)
    expected, vectors = linear_for_classes(english.encode(texts), labels), english.encode(TOPICS[0])
    assert classifier.report_ == {"head": "linear", "steps": 0, "held_out": 0}
    for method in ("predict_proba", "decision_function"):
        found = getattr(classifier, method)(TOPICS[0])
        np.testing.assert_allclose(found, getattr(expected, method)(vectors), atol=1e-3)


def test_the_linear_head_is_kept_where_it_does_better(english, monkeypatch):
    fit = heads.kernel_heads
    monkeypatch.setattr(heads, "kernel_heads", lambda x, y, *rest: fit(x, (y + 1) % 3, *rest))
    (texts, labels), (unseen, answers) = topical(150), topical(60, seed=1)
    classifier = RoveClassifier(english, max_steps=0).fit(texts, labels)
    assert (classifier.report_["head"], classifier.score(unseen, answers)) == ("linear", 1)


def test_no_text_is_on_both_sides_of_the_split_and_every_class_is_fitted():
    texts = [f"text {n}" for n in range(100)] * 2 + [" TEXT 0", "a", "b", "c"]
    labels = np.array([0, 1] * 100 + [2, 3, 4, 4])
    kept, held = held_out_split(Labelled(np.array(texts, object), labels))
    assert np.bincount(labels[held]).tolist() == [9, 10]
    assert not {texts[row] for row in held} & {texts[row] for row in kept}
    assert set(labels[kept]) == set(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["post", "post", "money", "money"],
        [7, 7, -1, -1],
        [1.0, 1.0, 0.0, 0.0],
        [True, True, False, False],
        np.array([7, 7, -1, -1], object),
        pd.Series(["post", "post", "money", "money"], index=[9, 3, 0, 1], dtype="category"),
        pd.Series([7, 7, -1, -1], dtype="Int64"),
        pl.Series(["post", "post", "money", "money"]),
    ],
)
def test_labels_come_back_as_they_were_given(english, labels):
    frame = pd.DataFrame({"text": FEW}, index=[5, 2, 8, 0])
    found = RoveClassifier(english).fit(frame, labels).predict(pl.Series(["delivry is late"]))
    assert found.tolist() == list(labels)[:1]


def test_a_label_is_read_as_a_text_of_its_class(english):
    texts, labels = topical(120)
    texts, labels = [*texts, "n/a"], [*NAMES[labels], "snow_forecast"]

    def share(read_labels):
        classifier = RoveClassifier(english, max_steps=0, read_labels=read_labels)
        return classifier.fit(texts, labels).predict_proba(["will it snow tomorow"])[0, 3]

    assert share(False) < 0.3 < share(True)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (FEW, [0, 1], "4 texts but 2 labels"),
        (FEW, ["a"] * 4, "at least 2 classes"),
        ([], [], "at least 2 classes"),
        (FEW, ["a", "b", np.nan, "a"], "position 2 is nan"),
        (FEW, pd.Series([1, 0, 1, None], dtype="Int64"), "position 3 is"),
        (FEW, ["a", None, "b", "a"], "position 1 is None"),
        (FEW, ["a", 1, "a", 1], "mix strings and numbers"),
        (FEW, [0.5, 1.5, 0.1, 0.5], "continuous"),
        (FEW, np.eye(4), "1d array"),
        (["a", None], [0, 1], "position 1 is NoneType"),
        ("ab", [0, 1], "one string"),
    ],
)
def test_bad_input_is_named(english, texts, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RoveClassifier(english).fit(texts, labels)


def test_bad_settings_and_use_before_fitting_are_refused():
    for settings in ({"noise": 30}, {"max_steps": -1}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            RoveClassifier(**settings).fit(FEW, [0, 0, 1, 1])
    for method in ("predict", "predict_proba", "save"):
        with pytest.raises(NotFittedError):
            getattr(RoveClassifier(), method)(FEW)


def test_a_seeded_search_over_settings_repeats(english):
    texts, labels = topical(240)
    search = GridSearchCV(RoveClassifier(english, max_steps=0), {"noise": [0, 0.3]}, cv=2)
    first, second = (search.fit(texts, labels).predict_proba(texts) for _ in range(2))
    assert np.array_equal(first, second)
    assert search.best_score_ > 0.95


def test_saved_and_pickled_classifiers_predict_alike_without_jax(tuned, saved):
    texts = with_keywords(20, seed=2)[0]
    Path("pickled").write_bytes(pickle.dumps(tuned))
    program = f"""
import json, pickle, sys
from rove_jax.sklearn import RoveClassifier
loaded = RoveClassifier.load({str(saved)!r})
loaded.save("again")
copies = RoveClassifier.load("again"), pickle.load(open("pickled", "rb"))
texts = {texts}
found = [(c.predict_proba(texts).tolist(), c.classes_.tolist(), c.max_steps) for c in copies]
print(json.dumps(found))
assert "jax" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for shares, classes, max_steps in json.loads(result.stdout):
        np.testing.assert_allclose(shares, tuned.predict_proba(texts), atol=1e-5)
        assert (classes, max_steps) == (sorted(NAMES), 40)
    assert rove_jax.load(saved).fingerprint == tuned.embedder_.fingerprint


def test_saving_replaces_only_a_classifier_and_loading_notices_damage(tiny):
    classifier = RoveClassifier(tiny).fit(FEW, [True, True, False, False])
    for _ in range(2):
        classifier.save("ours")
    assert RoveClassifier.load("ours").predict(FEW).tolist() == [True, True, False, False]
    Path("ours/notes.txt").write_text("mine")
    with pytest.raises(RoveError, match="something other than a classifier"):
        classifier.save("ours")
    with pytest.raises(RoveError, match=r"no classifier\.json"):
        RoveClassifier.load("ours/model")
    for name, old, new, message in [
        ("classifier.json", b"false", b"true", "damaged"),
        ("classifier.json", b'"format": 1', b'"format": 2', "Upgrade"),
        ("head.safetensors", b"\0\0", b"\0\1", "damaged"),
    ]:
        file = shutil.copytree("ours", Path("copy"), dirs_exist_ok=True) / name
        file.write_bytes(file.read_bytes().replace(old, new))
        with pytest.raises(RoveError, match=message):
            RoveClassifier.load("copy")
