import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import ROOT, start, topical_lines
from gensim.models import KeyedVectors

LINES = ["apple pie", "", "NA", "engine trouble"]


@pytest.fixture
def run(rove, tiny_run):
    Path("in.txt").write_text("\n".join(LINES))
    return lambda *arguments, **options: rove(*arguments, "--model", tiny_run, **options)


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
    assert "--encoding" in run("embed", "bad.txt", "-o", "out.npy", fails=True)
    assert "also the input" in run("embed", "out.npy", "-o", "./out.npy", fails=True)
    assert "missing.txt" in run("embed", "missing.txt", "-o", "out.npy", fails=True)
    assert Path("out.npy").read_text() == "precious"
    assert len(list(Path().iterdir())) == 3


def test_pipes_in_and_a_closed_pipe_out(tiny_run, tiny):
    process = start("embed", "--model", tiny_run, stdin=subprocess.PIPE)
    process.stdin.write("apple\n" * 5000)
    process.stdin.close()
    np.testing.assert_allclose(
        json.loads(process.stdout.readline())["vector"], tiny.encode("apple"), atol=1e-6
    )
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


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
    assert (out.split("\t")[-1], err) == ("apple çay\n", "")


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
