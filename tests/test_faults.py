"""Runs that are stopped, starved or shared. The slow sweep of kills is scripts/kill_test.py."""

import contextlib
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import TINY, TINY_FLAGS, same_weights, start, topical_lines
from filelock import FileLock

import rove_jax
from rove_jax.training.engine import run_folder, step


@pytest.fixture
def command(corpus_file):
    return ["train", "--config=en_bisru", "--workdir=run", "--corpus", corpus_file, *TINY_FLAGS]


def same_result(first, second, atol):
    """Rounding differs between layouts of devices."""
    return same_weights(rove_jax.load(first), rove_jax.load(second), atol)


def wait_for_checkpoint(stage, process):
    while not [p for p in Path("run/checkpoints", stage).glob("*") if p.name.isdigit()]:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


@pytest.fixture
def address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def two_hosts(command, address, *flags_of_second):
    """The second has a folder of its own. With an address, JAX looks for no cluster."""
    Path("second").mkdir(exist_ok=True)
    command = [*command, "--coordinator", address, "--hosts=2"]
    hosts = [
        start(*command, "--host-index=0"),
        start(*command, "--host-index=1", *flags_of_second, cwd="second"),
    ]
    try:
        yield hosts
    finally:
        for host in hosts:
            host.kill()


def test_signals_save_and_a_kill_loses_nothing(command, tiny, rove, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    flags = "--config.train.checkpoint_seconds=0", "--config.train.workers=2"
    for stage, number, code in [("skipgram", signal.SIGTERM, 143), ("context", signal.SIGKILL, -9)]:
        process = start(*command, *flags)
        wait_for_checkpoint(stage, process)
        process.send_signal(number)
        errors = process.communicate(timeout=100)[1]  # A worker that lived on would hold the pipe.
        assert process.returncode == code, errors
        assert ("Repeat the command to resume" in errors) == (number == signal.SIGTERM)
        assert "Traceback" not in errors
    assert not list(Path().glob("rove-*"))
    rove(*command)
    assert same_weights(rove_jax.load("run"), tiny)


def fail_at(monkeypatch, failing_step, effect):
    """Has `effect` choose the learning rate of one step."""
    usual = step.learning_rate
    monkeypatch.setattr(
        step,
        "learning_rate",
        lambda number, *rest: (number == failing_step and effect()) or usual(number, *rest),
    )


def test_ctrl_c_saves_and_the_run_resumes_on_one_device(command, tiny_run, monkeypatch):
    fail_at(monkeypatch, 20, lambda: signal.raise_signal(signal.SIGINT))
    assert rove_jax.cli.main(list(map(str, command))) == 130
    assert Path("run/checkpoints/context/32").is_dir()
    process = start(*command)
    errors = process.communicate()[1]
    assert "1 x cpu" in errors
    assert "Resuming context at step 32" in errors
    assert same_result("run", tiny_run, atol=1e-3)


def test_nan_stops_training_and_the_last_good_checkpoint_stays(command, rove, tiny, monkeypatch):
    with monkeypatch.context() as patch:
        fail_at(patch, 46, lambda: float("nan"))
        assert "NaN" in rove(*command, "--config.train.checkpoint_seconds=0", fails=True)
    assert sorted(path.name for path in Path("run/checkpoints/context").iterdir()) == ["16", "32"]
    rove(*command)
    assert same_weights(rove_jax.load("run"), tiny)


def test_a_full_disk_loses_no_checkpoint(command, rove, tiny_run, tiny, monkeypatch):
    def fill(path, arrays):
        Path(f"{path}.orbax-checkpoint-tmp").mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(tiny_run, "run")
    before = sorted(Path("run/checkpoints").rglob("*"))
    monkeypatch.setattr(run_folder, "save_arrays", fill)
    assert "disk full" in rove(*command, "--config.train.words=5e4", fails=True)
    assert sorted(Path("run/checkpoints").rglob("*")) == before
    assert same_weights(rove_jax.load("run"), tiny)


def test_ctrl_c_without_a_workdir_does_not_claim_to_have_saved(monkeypatch):
    fail_at(monkeypatch, 20, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="Nothing was kept"):
        rove_jax.train(topical_lines(), config=TINY)


@pytest.mark.parametrize("damage", ["truncate", "flip"])
def test_a_damaged_checkpoint_gets_one_message(command, tiny_run, capfd, damage):
    shutil.copytree(tiny_run, "run")
    files = Path("run/checkpoints/skipgram").rglob("d/*")
    file = max(files, key=lambda file: file.stat().st_size)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data[:100] if damage == "truncate" else data)
    assert rove_jax.cli.main(list(map(str, command))) == 1
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 3  # The devices, the corpus and the error
    assert "is damaged" in lines[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's limit on a file's size")
def test_a_failed_write_gets_one_message(command, tiny_run):
    shutil.copytree(tiny_run, "run")
    program = f"""
import resource, signal, sys
from rove_jax.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
sys.exit(main({[*map(str, command), "--config.train.words=41000"]!r}))
"""
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    lines = [line for line in done.stderr.decode().splitlines() if line and "words" not in line]
    assert (done.returncode, len(lines)) == (1, 3), lines
    assert "Cannot write a checkpoint" in lines[-1]


def test_a_second_process_is_refused(command, rove):
    with FileLock("run/.lock"):
        assert "Another process" in rove(*command, fails=True)


def test_one_of_several_hosts_needs_the_flag(command, rove, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "--distributed" in rove(*command, fails=True)


def test_two_hosts_with_no_shared_folder_survive_a_death_and_match_one(command, address, tiny_run):
    with two_hosts([*command, "--config.train.checkpoint_seconds=0"], address) as (first, second):
        wait_for_checkpoint("context", first)
        second.kill()
        errors = first.communicate(timeout=100)[1]
        assert first.returncode != 0
        # A broken connection reaches our own message; a silent one, JAX's heartbeat.
        assert "another host" in errors or "another task died" in errors, errors
    with two_hosts(command, address) as hosts:
        errors = [host.communicate(timeout=200)[1] for host in hosts]
        assert [host.returncode for host in hosts] == [0, 0], errors
    assert "on 2 hosts" in errors[0]
    assert "Resuming context" in errors[0]
    assert same_result("run", tiny_run, atol=1e-3)
    assert not os.listdir("second")


def test_hosts_with_unlike_settings_refuse_to_start(command, address):
    with two_hosts(command, address, "--config.train.words=9e4") as hosts:
        errors = [host.communicate(timeout=100)[1] for host in hosts]
    assert all(host.returncode for host in hosts)
    assert "The hosts differ in their train.words." in errors[0]


SLOW_TO_PREPARE = """
import sys, time
from rove_jax.cli import main
from rove_jax.training import pipeline

pipeline.load_corpus = lambda *_: (print(flush=True), time.sleep(100))
sys.exit(main(sys.argv[1:]))
"""


def test_sigterm_stops_a_host_that_is_preparing(command, address):
    flags = [*map(str, command), "--coordinator", address, "--hosts=1", "--host-index=0"]
    program = [sys.executable, "-c", SLOW_TO_PREPARE, *flags]
    with subprocess.Popen(program, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=30) == 143
