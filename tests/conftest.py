import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import rove_jax
from rove_jax.cli import main

jax.config.update("jax_num_cpu_devices", 4)
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ["ROVE_DATA_DIR"]).absolute() if os.environ.get("ROVE_DATA_DIR") else None
needs_data = pytest.mark.skipif(
    not (DATA and DATA.is_dir()), reason="ROVE_DATA_DIR does not name the evaluation data"
)
needs_four_devices = pytest.mark.skipif(
    jax.device_count() != 4, reason="An accelerator has taken the place of the four CPU devices"
)

TINY = {
    "model.ngram_buckets": 64,
    "model.input_width": 16,
    "model.encoder_width": 8,
    "model.chooser_width": 4,
    "model.dim": 32,
    "model.precision": "float32",
    "targets.spelling_words": 5000,
    "skipgram.dim": 8,
    "skipgram.epochs": 0.5,
    "train.batch_rows": 8,
    "train.learning_rate": 0.02,
    "train.words": 40_000,
}
TINY_FLAGS = [f"--config.{name}={value}" for name, value in TINY.items()]
_TOPICS = """apple banana cherry lemon orange peach melon grape mango apricot
engine wheel brake piston clutch bumper diesel garage motorway exhaust
violin trumpet cello piano guitar melody chorus rhythm concert orchestra"""
TOPICS = [line.split() for line in _TOPICS.splitlines()]


def topical_lines(count=1500, topics=TOPICS):
    """Lines whose words each come from one topic, so that the right neighbours are known."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(topics[i // 50 % len(topics)], 10)) for i in range(count)]


def same_weights(first, second, atol=0.0, rtol=0.0):
    first, second = (jax.tree.leaves(model.saved.params) for model in (first, second))
    return all(np.allclose(a, b, rtol=rtol, atol=atol) for a, b in zip(first, second, strict=True))


def start(*arguments, **options):
    """The `rove` command in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-m", "rove_jax", *map(str, arguments)], **options)


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROVE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ROVE_OFFLINE", "1")
        patch.setenv("PYTHONPATH", str(ROOT))
        if DATA:
            patch.setenv("ROVE_DATA_DIR", str(DATA))
        # Many tests compile the same tiny programs, some in processes of their own.
        for name, value in {
            "jax_compilation_cache_dir": str(tmp_path_factory.mktemp("compiled")),
            "jax_persistent_cache_min_compile_time_secs": 0.1,
            "jax_disable_most_optimizations": True,  # They take far longer to compile than to run.
        }.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "topics.txt"
    path.write_text("\n".join(topical_lines()))
    return path


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, corpus_file):
    """The folder of a finished run. Tests that would change it work on a copy."""
    folder = tmp_path_factory.mktemp("runs") / "tiny"
    flags = ["--corpus", str(corpus_file), "--workdir", str(folder), *TINY_FLAGS]
    assert main(["train", "--config", "en_bisru", *flags]) == 0
    return folder


@pytest.fixture(scope="session")
def tiny(tiny_run):
    return rove_jax.load(tiny_run)


@pytest.fixture(scope="session")
def english():
    return rove_jax.load("en")


@pytest.fixture
def rove(capfd):
    """Runs the command here. Returns its output or, if `fails`, its one line of error."""

    def run(*arguments, fails=False):
        capfd.readouterr()
        code = main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert code == int(fails), err
        return err[err.index("rove: error:") :] if fails else out

    return run
