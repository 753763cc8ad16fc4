import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import ROOT, start, topical_lines
from gensim.models import KeyedVectors

from rove_jax.cli import main

LINES = ["apple pie", "", "NA", "engine trouble"]


@pytest.fixture
def run(rove, tiny_run):
    Path("in.txt").write_text("\n".join(LINES))
    return lambda *arguments, **options: rove(*arguments, "--model", tiny_run, **options)


def announcement(model):
    return f"Model: {model} (language en)\n"


def test_embed_gives_the_numbers_of_the_python_interface(run, tiny):
    run("embed", "in.txt", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), tiny.encode(LINES))
    Path("in.csv").write_text("id;Body\n" + "".join(f"1;{line}\n" for line in LINES))
    printed = run("embed", "in.csv", "--column=body", "--normalize").splitlines()
    vectors = np.float32([json.loads(line)["vector"] for line in printed])
    assert np.array_equal(vectors, tiny.encode(LINES, normalize=True))


def test_embed_streams_many_chunks_or_none(run, tiny, monkeypatch):
    monkeypatch.setattr("rove_jax.serving.embedder._CHUNK_CHARACTERS", 2000)
    for lines in (topical_lines(100), []):
        Path("in.txt").write_text("\n".join(lines))
        run("embed", "in.txt", "-o", "out.npy")
        assert np.array_equal(np.load("out.npy"), tiny.encode(lines))


def test_a_failure_leaves_the_old_output_and_the_input(run):
    Path("out.npy").write_text("precious")
    Path("bad.txt").write_bytes(b"fine\n" * 10_000 + b"\xff")
    assert "--encoding" in run("embed", "bad.txt", "-o", "out.npy", "--force", fails=True)
    assert "also the input" in run("embed", "out.npy", "-o", "./out.npy", "--force", fails=True)
    assert "missing.txt" in run("embed", "missing.txt", "-o", "out.npy", "--force", fails=True)
    assert Path("out.npy").read_text() == "precious"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize(
    ("command", "name"),
    [(["export"], "words.txt"), (["export"], "glove.vec"), (["embed", "in.txt", "-o"], "own.npy")],
)
def test_only_a_commands_own_unchanged_output_is_replaced(run, command, name):
    Path("words.txt").write_text("my\nwords\n")
    Path("glove.vec").write_text("1 2\ncat 0.5 0.25\n")
    np.save("own.npy", np.ones((4, 32), np.float32))
    mine = Path(name).read_bytes()
    assert "--force" in run(*command, name, fails=True)
    assert Path(name).read_bytes() == mine
    run(*command, name, "--force")
    written = Path(name).read_bytes()
    run(*command, name)
    assert Path(name).read_bytes() == written != mine
    Path(name).write_bytes(written + b"my addition")
    assert "--force" in run(*command, name, fails=True)
    assert Path(name).read_bytes().endswith(b"my addition")


def test_an_empty_file_is_replaced_but_not_another_commands_output(run):
    Path("out.jsonl").touch()
    run("embed", "in.txt", "-o", "out.jsonl")
    assert "--force" in run("export", "out.jsonl", "--format=text", fails=True)
    assert len(Path("out.jsonl").read_text().splitlines()) == len(LINES)


def test_an_unusable_cache_only_makes_force_necessary(run, tiny, monkeypatch):
    monkeypatch.setenv("ROVE_CACHE_DIR", "in.txt/cache")
    run("embed", "in.txt", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), tiny.encode(LINES))
    assert "--force" in run("embed", "in.txt", "-o", "out.npy", fails=True)


def test_sigterm_leaves_no_partial_file(tiny_run):
    with start("embed", "-o", "out.npy", "--model", tiny_run, stdin=subprocess.PIPE) as process:
        process.stdin.write("apple\n" * 100)
        process.stdin.flush()
        while process.poll() is None and not os.listdir():
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 143
        assert "Traceback" not in process.stderr.read()
    assert os.listdir() == []


@pytest.mark.parametrize("command", [["embed", "in.txt"], ["similar", "a"], ["export", "v.txt"]])
def test_commands_say_which_model_they_use(tiny_run, command, capfd):
    Path("in.txt").write_text("apple")
    capfd.readouterr()
    assert main([*command, "--model", str(tiny_run)]) == 0
    out, err = capfd.readouterr()
    assert err.startswith(announcement(tiny_run))
    assert "Model" not in out


@pytest.mark.parametrize("command", [["train", "--config=quickstart"], ["grid"]])
def test_a_missing_extra_is_one_line(command):
    program = "import sys; sys.modules['jax'] = None; import rove_jax.__main__"
    result = subprocess.run(
        [sys.executable, "-c", program, *command], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.endswith(' needs jax: pip install ".[train]"\n')
    assert result.stderr.count("\n") == 1


def test_pipes_in_and_a_closed_pipe_out(tiny_run, tiny):
    process = start("embed", "--model", tiny_run, stdin=subprocess.PIPE)
    process.stdin.write("apple\n" * 5000)
    process.stdin.close()
    np.testing.assert_allclose(
        json.loads(process.stdout.readline())["vector"], tiny.encode("apple"), atol=1e-6
    )
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (announcement(tiny_run), 141)


def test_similar(run, tiny):
    word, score = tiny.most_similar("vioiln")[0]
    assert run("similar", "vioiln", "-n", 1) == f"vioiln\t{score:.4f}\t{word}\n"
    assert (
        run("similar", "engin truble", "--among", "in.txt")
        .splitlines()[0]
        .endswith("\tengine trouble")
    )


def test_output_is_utf_8_in_any_locale(tiny_run):
    Path("in.txt").write_text("apple çay", "utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    flags = ["--among=in.txt", "--model", tiny_run]
    out, err = start("similar", "apple", *flags, env=environment, encoding="utf-8").communicate()
    assert (out.split("\t")[-1], err) == ("apple çay\n", announcement(tiny_run))


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_gensim_reads_the_export(run, tiny, name):
    Path("words").write_text("apple\n\nAple\napple\né\n", "utf-8")
    run("export", name, "--words", "words")
    table = KeyedVectors.load_word2vec_format(name, binary=name == "v.bin")
    assert table.index_to_key == ["apple", "Aple", "é"]
    assert np.array_equal(table.vectors, tiny.encode(table.index_to_key))
    assert "white space: 'apple pie'" in run("export", name, "--words", "in.txt", fails=True)


def test_stablehlo_matches_encode_at_any_size(run, tiny):
    run("export", "net.stablehlo")
    program = jax.export.deserialize(bytearray(Path("net.stablehlo").read_bytes()))
    for texts in (LINES, [" ".join(topical_lines(4))]):
        np.testing.assert_allclose(
            program.call(*jax.tree.leaves(tiny.prepare(texts))), tiny.encode(texts), atol=1e-5
        )


@pytest.mark.parametrize("script", ["train.py", "eval.py"])
def test_help_imports_nothing_heavy(script):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / script, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"usage: rove {Path(script).stem}" in result.stdout
    assert "numpy" not in result.stderr
