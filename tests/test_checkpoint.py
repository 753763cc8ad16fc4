import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, same_weights

import rove_jax
from rove_jax import RoveError
from rove_jax.config import Config, override
from rove_jax.training.pipeline import run_training

FIXTURES = ROOT / "tests" / "fixtures"


def test_save_replaces_a_model_and_nothing_else(tiny):
    tiny.save("a/model", half=True)
    assert same_weights(rove_jax.load("a/model"), tiny, atol=2e-3)
    tiny.save("a/model")
    assert same_weights(rove_jax.load("a/model"), tiny)
    assert rove_jax.load("a/model").words == tiny.words
    Path("a/model/notes.txt").write_text("mine")
    with pytest.raises(RoveError, match="other than a model"):
        tiny.save("a/model")
    assert Path("a/model/notes.txt").read_text() == "mine"


def test_a_saved_model_does_not_tell_where_it_was_saved(tiny):
    tiny.save("private/model")
    files = [file for file in Path("private").rglob("*") if file.is_file()]
    assert not [file for file in files if b"private" in file.read_bytes()]


def test_a_bare_language_is_the_shipped_model(tiny):
    tiny.save("en")
    assert rove_jax.load("./en").dim == rove_jax.load(Path("en")).dim == tiny.dim
    assert rove_jax.load("en").dim != tiny.dim


@pytest.mark.parametrize("part", ["rove.json", "words.tsv", "params"])
def test_a_truncated_model_names_the_part(tiny, part):
    tiny.save("model")
    for file in [Path("model", part), *Path("model", part).rglob("d/*")]:
        if file.is_file():
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(RoveError, match=f"{part} is damaged"):
        rove_jax.load("model")


def test_newer_missing_and_unfinished(tiny_run):
    shutil.copytree(tiny_run, "run")
    description = Path("run/model/rove.json")
    description.write_text(json.dumps({"format": 99}))
    with pytest.raises(RoveError, match=r"format 99.*Upgrade"):
        rove_jax.load("run")
    description.unlink()
    with pytest.raises(RoveError, match="has not finished"):
        rove_jax.load("run")
    with pytest.raises(RoveError, match="no folder nowhere"):
        rove_jax.load("nowhere")


def test_a_model_in_format_1_gives_the_vectors_it_gave_when_saved():
    expected = json.loads((FIXTURES / "format_1_vectors.json").read_text("utf-8"))
    found = rove_jax.load(FIXTURES / "format_1_run").encode(list(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-5)


@pytest.mark.parametrize("number", [1, 2])
def test_a_run_in_a_released_format_extends(rove, corpus_file, number):
    shutil.copytree(FIXTURES / f"format_{number}_run", "run")
    record = json.loads(Path("run/run.json").read_text())
    Path("same.py").write_text(f"def get_config(): return {record['config']!r}")
    before = rove_jax.load("run")
    budget = before.saved.training["words"] + 1000
    rove(
        "train",
        "--config=same.py",
        "--workdir=run",
        "--corpus",
        corpus_file,
        f"--config.train.words={budget}",
    )
    after = rove_jax.load("run")
    assert after.saved.training["words"] >= budget
    old, new = (model.encode(before.words, normalize=True) for model in (before, after))
    np.testing.assert_allclose(new @ new.T, old @ old.T, atol=0.05)
    if number == 1:
        assert same_weights(before, after, atol=0.01)
        assert not Path("run/checkpoints/spelling").exists()


def test_a_run_in_format_1_refuses_a_setting_that_it_was_not_trained_with():
    record = json.loads((FIXTURES / "format_1_run" / "run.json").read_text())
    shutil.copytree(FIXTURES / "format_1_run", "run")
    config = override(
        override(Config(), record["config"]), {"workdir": "run", "noise.spelling": 0.5}
    )
    with pytest.raises(
        RoveError, match=r"settings: noise.spelling was 0.0 and is now 0.5\. Choose"
    ):
        run_training(config)
