from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats
from conftest import TINY, TINY_FLAGS, same_weights

import rove_jax
from rove_jax.evaluation.grid import summary, verdicts
from rove_jax.evaluation.grid.experiments import Grid
from rove_jax.evaluation.runner import Result
from rove_jax.training.config_files import read_config
from rove_jax.training.pipeline import run_training
from rove_jax.training.reuse import Reuse


def test_the_grid_writes_its_page_and_resumes(rove, corpus_file):
    flags = "--words 3000 --seeds 1 --rounds 2 --languages en --only bisru,paper_2016 --data sample"
    command = ["grid", *flags.split(), f"--config.data.corpus={corpus_file}", *TINY_FLAGS]
    assert "en: biSRU" in rove(*command)
    page = Path("runs/grid/papers.md").read_text("utf-8")
    assert f"\nrove {' '.join(command)}\n" in page
    assert "- en: trained `bisru`, `paper_2016`. Not run: `sru`, " in page
    assert "- **Does context help?** On the papers' tasks: not tested." in page
    assert "|  | en: 1,500 words | en: 3,000 words |" in page
    assert "| papers' loss, 2016 LSTM | " in page
    assert "with generated typos, errors mended" in page.partition("## What context adds")[2]
    assert "| published: biSRU | .715/.687/.644 |" in page
    assert len(list(Path("runs/grid/images").iterdir())) == 3
    assert "en: biSRU" not in rove(*command)
    assert Path("runs/grid/papers.md").read_text("utf-8") == page
    Path("runs/grid/papers.md").write_text("edited")
    assert "--force" in rove(*command, fails=True)
    rove(*command, "--force")
    assert Path("runs/grid/papers.md").read_text("utf-8") == page


@pytest.mark.parametrize("name", ["page.md", "images/ablations.png"])
def test_the_grid_refuses_a_users_file_before_any_work(rove, name):
    Path("images").mkdir()
    Path(name).write_text("mine")
    assert f"{name} exists" in rove("grid", "--page=page.md", fails=True)
    assert Path(name).read_text() == "mine"
    assert not Path("runs").exists()


def test_runs_that_share_stages_end_as_they_would_alone(corpus_file):
    settings = TINY | {"data.corpus": corpus_file, "train.words": 3000}
    grid = Grid(Path("grid"), 3000, 1, settings, is_sample=True, rounds=1)
    grid.run("en", ["bisru", "sru", "none", "bme_only"])
    for name, change, computed in [
        ("sru", {"model.encoder": "sru"}, {"context"}),
        ("none", {"model.encoder": "none"}, {"context"}),
        ("bme_only", {"model.ngram_buckets": 0}, {"spelling", "context"}),
    ]:
        shared = Path(f"grid/en_{name}_seed0_3000")
        assert {log.name for log in (shared / "tensorboard").iterdir()} == computed
        alone = run_training(read_config("en_bisru", settings | change | {"workdir": name}))
        assert same_weights(rove_jax.load(shared), SimpleNamespace(saved=alone))


def test_each_seed_trains_its_own_network_and_draws_its_own_noise(corpus_file):
    grid = Grid(Path("grid"), 3000, 2, TINY | {"data.corpus": corpus_file}, True, rounds=1)
    results = grid.run("en", ["none"])[3000]
    assert not same_weights(*(rove_jax.load(f"grid/en_none_seed{seed}_3000") for seed in (0, 1)))
    # Raw BME has no weights, so only the noise can move its scores.
    raw = {
        r.level: r.scores
        for r in results
        if (r.system, r.metric) == ("raw BME", "MSE") and r.data == "Sample"
    }
    assert raw[0][0] == raw[0][1]
    assert raw[0.2][0] != raw[0.2][1]


def test_reuse_makes_a_thing_again_only_when_its_inputs_change():
    reuse, calls = Reuse(), iter(range(10))
    asked = [("a", 1), ("b", 1), ("a", 1), ("a", 2), ("a", 1)]
    assert [reuse(name, inputs, calls.__next__) for name, inputs in asked] == [0, 1, 0, 2, 3]


def auc(system, scores, level=0.1, task="paraphrase", metric="ROC AUC"):
    return Result(task, "set", "", 1, system, metric, "character", level, scores)


def reading(system, mended):
    return [
        Result("readings", "set", "", 1, system, metric, "real", 0, scores)
        for metric, scores in [("errors mended", mended), ("right words kept", [1.0] * len(mended))]
    ]


def test_a_lead_is_the_paired_t_tests_interval():
    scores = {"a": np.array([0.71, 0.80, 0.62]), "b": np.array([0.70, 0.785, 0.612])}
    found = verdicts.lead(scores, "a", "b")
    interval = scipy.stats.ttest_rel(scores["a"], scores["b"]).confidence_interval(0.95)
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(interval)
    assert (found.sign, verdicts.lead(scores, "b", "a").sign) == (1, -1)


def test_the_papers_measure_is_their_classifier_at_their_noise():
    results = [
        auc("a", [0.8]),
        auc("a", [0.6], 0.2, "sentiment", "naive Bayes AUC"),
        auc("a", [0.0], 0.2, "sentiment", "logistic AUC"),
        auc("a", [0.0], level=0),
        auc("a", [0.0], level=0.3),
    ]
    assert verdicts.PAPERS.by_system(results)["a"] == pytest.approx([0.7])


OURS = [0.70, 0.71, 0.72]
BEHIND, LEVEL, AHEAD = [0.60, 0.61, 0.621], [0.71, 0.70, 0.715], [0.80, 0.81, 0.821]


@pytest.mark.parametrize(
    ("rivals", "verdict", "agreement"),
    [
        ([BEHIND, BEHIND, BEHIND], "yes", "Yes"),
        ([BEHIND, LEVEL, BEHIND], "clearly so only in en and tr", "No"),
        ([LEVEL, LEVEL, LEVEL], "no clear difference", "Yes"),
        ([LEVEL, AHEAD, LEVEL], "no", "Yes"),
    ],
)
def test_the_strongest_rival_decides_a_verdict(rivals, verdict, agreement):
    results = {
        language: [auc("biSRU", OURS), auc("CNN", BEHIND), auc("LSTM", scores)]
        for language, scores in zip(["en", "ru", "tr"], rivals, strict=True)
    }
    text = summary.answers(list(verdicts.findings(results)))
    assert f"best encoder?** On the papers' tasks: {verdict}. In reading words: not tested." in text
    assert f"three languages?** {agreement}: " in text


def test_controls_are_no_peers_and_one_seed_decides_nothing():
    def robust(*results):
        return next(verdicts.findings({"en": results})).verdict

    assert robust(auc("biSRU", OURS), auc("raw BME", BEHIND)) == "not tested"
    assert robust(auc("biSRU", OURS), auc("raw BME", AHEAD), auc("fastText", BEHIND)) == "yes"
    assert robust(auc("biSRU", [0.9]), auc("fastText", [0.5])) == "one seed cannot tell"


def test_a_ranking_is_unstable_where_a_clear_lead_is_reversed():
    before = [*reading("biSRU", OURS), *reading("SRU", LEVEL), *reading("CNN", BEHIND)]
    after = [*reading("biSRU", LEVEL), *reading("SRU", OURS), *reading("CNN", AHEAD)]
    assert verdicts.changes_of_order(before, before) == (2, [])
    assert verdicts.changes_of_order(before, after) == (2, ["biSRU and CNN", "SRU and CNN"])
