import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import ROOT, same_weights, topical_lines

import rove_jax
from rove_jax import RoveError
from rove_jax.io.checksums import checksums
from rove_jax.serving.weights_file import decode_weights, encode_weights

FIXTURES = ROOT / "tests" / "fixtures"


def test_save_replaces_a_model_and_nothing_else(tiny):
    tiny.save("a/model", half=True)
    assert same_weights(rove_jax.load("a/model"), tiny, atol=1e-7, rtol=2**-11)
    tiny.save("a/model")
    assert same_weights(rove_jax.load("a/model"), tiny)
    assert rove_jax.load("a/model").words == tiny.words
    Path("a/model/notes.txt").write_text("mine")
    with pytest.raises(RoveError, match="other than a model"):
        tiny.save("a/model")
    assert Path("a/model/notes.txt").read_text() == "mine"


def test_a_saved_model_tells_no_path(tiny, tiny_run, corpus_file):
    tiny.save("private/model")
    data = b"".join(file.read_bytes() for file in Path("private").rglob("*") if file.is_file())
    assert corpus_file.name.encode() in data
    for folder in ("private", corpus_file.parent.name, tiny_run.parent.name):
        assert folder.encode() not in data


def test_a_bare_language_is_the_shipped_model(tiny):
    tiny.save("en")
    assert rove_jax.load("./en").dim == rove_jax.load(Path("en")).dim == tiny.dim
    assert rove_jax.load("en").dim != tiny.dim


@pytest.mark.parametrize("damage", ["truncate", "flip"])
@pytest.mark.parametrize("part", ["rove.json", "weights.safetensors", "words.txt.xz", "params"])
def test_a_damaged_model_names_the_part(tiny_run, part, damage):
    shutil.copytree(tiny_run / "model", "model")
    files = [
        file for file in [Path("model", part), *Path("model", part).rglob("d/*")] if file.is_file()
    ]
    file = max(files, key=lambda file: file.stat().st_size)
    data = bytearray(file.read_bytes())
    place = data.index(b'"unplaced": 0.') + 14 if part == "rove.json" else len(data) // 2
    data[place] ^= 1
    file.write_bytes(data[:place] if damage == "truncate" else data)
    with pytest.raises(RoveError, match=f"{part} is damaged"):
        rove_jax.load("model")


def test_the_fingerprint_follows_the_vectors(tiny):
    tiny.save("whole")
    tiny.save("half", half=True)
    assert (
        tiny.fingerprint == rove_jax.load("whole").fingerprint != rove_jax.load("half").fingerprint
    )
    config = dataclasses.replace(tiny.saved.config, letters=0.01)
    assert dataclasses.replace(tiny.saved, config=config).fingerprint != tiny.fingerprint


def test_a_compact_model_is_smaller_and_close(tiny):
    tiny.save("half", half=True)
    tiny.save("compact", compact=True)
    half, compact = (
        Path(name, "weights.safetensors").stat().st_size for name in ("half", "compact")
    )
    assert compact < half
    found, expected = (
        m.encode(tiny.words, normalize=True) for m in (rove_jax.load("compact"), tiny)
    )
    assert np.sum(found * expected, axis=1).min() > 0.98


def test_search_lists_and_odd_widths_survive_the_file():
    rng = np.random.default_rng(0)
    members = np.array([[0, 255, 510, 2999], [1, 2, 256, 257], [2744, 2996, 2997, 2999]], np.int32)
    index = {
        "index.members": members,
        "index.row": np.arange(3000),
        "index.centroids": np.ones((3, 2)),
    }
    table = rng.standard_normal((50, 33), np.float32) * np.geomspace(1, 0.01, 33, dtype=np.float32)
    found = decode_weights(encode_weights({**index, "params.meanings": table}, False, True))
    assert all(np.array_equal(found[name], index[name]) for name in index)
    assert ((found["params.meanings"] - table).std(axis=0) < 0.25 * table.std(axis=0)).all()


def test_orbax_alone_restores_the_weights(tiny, tiny_run):
    import orbax.checkpoint as ocp

    params = ocp.StandardCheckpointer().restore(tiny_run / "model" / "params")
    assert jax.tree.all(jax.tree.map(np.array_equal, params, tiny.saved.params))


def test_loading_and_saving_leave_the_hosts_logging_alone():
    program = f"""
import logging, rove_jax
before = logging.getLogger("absl").level, list(logging.root.handlers)
rove_jax.load({str(FIXTURES / "format_1_run")!r}).save("copy")
assert before == (logging.getLogger("absl").level, logging.root.handlers)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stderr == b""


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


def saved_vectors(number):
    expected = json.loads((FIXTURES / f"format_{number}_vectors.json").read_text("utf-8"))
    return list(expected), np.array(list(expected.values()))


@pytest.mark.parametrize("backend", ["numpy", "jax"])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_run_in_a_released_format_gives_the_vectors_it_gave_when_saved(number, backend):
    texts, expected = saved_vectors(number)
    model = rove_jax.load(FIXTURES / f"format_{number}_run", backend=backend)
    np.testing.assert_allclose(model.encode(texts), expected, atol=1e-5)


def test_an_old_model_keeps_its_text_rules_when_saved_again():
    rove_jax.load(FIXTURES / "format_2_run").save("copy")
    texts, expected = saved_vectors(2)
    np.testing.assert_allclose(rove_jax.load("copy").encode(texts), expected, atol=1e-5)
    assert rove_jax.load("copy").encode_words("<p>a_b").words == ["<", "p", ">", "a_b"]


@pytest.mark.parametrize("number", [1, 2])
def test_an_unfinished_old_run_opens_and_is_never_altered(rove, corpus_file, number):
    shutil.copytree(
        FIXTURES / f"format_{number}_run", "run", ignore=shutil.ignore_patterns("model")
    )
    record = json.loads(Path("run/run.json").read_text())
    with pytest.raises(RoveError, match="needs its corpus"):
        rove_jax.load("run")
    record["config"]["data"]["corpus"] = [str(corpus_file)]
    Path("run/run.json").write_text(json.dumps(record))
    before = checksums(Path("run"))
    texts, expected = saved_vectors(number)
    found = rove_jax.load("run").encode(texts)
    # A run in format 2 turned its axes only once it had finished.
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)
    assert "init_from=run" in rove("train", "--config=en_bisru", "--workdir=run", fails=True)
    assert checksums(Path("run")) == before


@pytest.mark.parametrize("change", [{"language": "de"}, {"init_from": "en"}])
def test_a_run_in_format_3_whose_recipe_has_changed_is_never_altered(rove, change):
    shutil.copytree(FIXTURES / "format_3_run", "run")
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"config": record["config"] | change}))
    before = checksums(Path("run"))
    assert "init_from=run" in rove("train", "--config=en_bisru", "--workdir=run", fails=True)
    assert checksums(Path("run")) == before
    texts, expected = saved_vectors(3)
    np.testing.assert_allclose(rove_jax.load("run").encode(texts), expected, atol=1e-5)
    shutil.rmtree("run/model")
    with pytest.raises(RoveError, match=r"Finish it with rove-jax 0\.3\.0"):
        rove_jax.load("run")


@pytest.mark.parametrize("number", [3, 4])
def test_a_released_run_extends_in_its_own_space(rove, corpus_file, number):
    shutil.copytree(FIXTURES / f"format_{number}_run", "run")
    record = json.loads(Path("run/run.json").read_text())
    Path("same.py").write_text(f"def get_config(): return {record['config']!r}")
    before = rove_jax.load("run")
    budget = before.saved.training["words"] + 10_000
    flags = ["--workdir=run", "--corpus", corpus_file, f"--config.train.words={budget}"]
    rove("train", "--config=same.py", *flags)
    after = rove_jax.load("run")
    assert after.saved.training["words"] >= budget
    old, new = (model.encode(topical_lines(150), normalize=True) for model in (before, after))
    assert 0.99 < np.sum(old * new, axis=1).min() < 1
