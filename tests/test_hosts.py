"""What launchers and back ends decide. JAX's own joining is replaced, so nothing is contacted."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from rove_jax import RoveError
from rove_jax.config import Config, TrainConfig, override
from rove_jax.evaluation.grid.sharing import share_stages
from rove_jax.text.rules import text_rules
from rove_jax.training.data.texts import Lessons, NoisySampler, Texts
from rove_jax.training.engine import cluster, devices, sizing
from rove_jax.training.engine.dispatch import dispatches
from rove_jax.training.engine.run_folder import recorded_config
from rove_jax.training.engine.workers import mapping

EIGHT_GPUS = "CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7"
SLURM = "SLURM_STEP_NUM_TASKS=32 SLURM_PROCID=9"


@pytest.fixture
def environment(monkeypatch):
    """Makes "A=1 B=2" the whole environment."""
    return lambda text: monkeypatch.setattr(
        cluster, "os", SimpleNamespace(environ=dict(pair.split("=") for pair in text.split()))
    )


@pytest.fixture
def join(monkeypatch):
    """The options that JAX would be given."""
    given = {}
    monkeypatch.setattr(jax.distributed, "initialize", lambda **options: given.update(options))

    def options(coordinator=None, hosts=None, index=None):
        with cluster.joined_hosts(coordinator, hosts, index):
            return given

    return options


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        (f"{SLURM} SLURM_LOCALID=1 PMI_SIZE=32", "add --distributed"),
        (f"{SLURM} SLURM_LOCALID=0 PMI_SIZE=64 MPI_LOCALRANKID=1", "add --coordinator HOST:PORT."),
        ("PMI_SIZE=2", "add --coordinator HOST:PORT."),
        ("OMPI_COMM_WORLD_SIZE=2", "add --coordinator HOST:PORT."),
        ("TPU_WORKER_HOSTNAMES=a,b", "add --distributed"),
        ("TPU_PROCESS_ADDRESSES=a:1,b:1", "add --distributed"),
        ("TPU_HOST_BOUNDS=1,2,1", "add --distributed"),
        ("MEGASCALE_NUM_SLICES=2", "add --distributed"),
        ("JOB_COMPLETION_INDEX=0", "and --hosts. If each is a run of its own, unset JOB_COMP"),
    ],
)
def test_one_of_several_processes_is_told_how_to_join(environment, variables, advice):
    environment(variables)
    with pytest.raises(RoveError, match=advice):
        cluster.refuse_lone_host()


def test_a_job_of_one_process_is_not_refused(environment):
    environment("SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=8 TPU_HOST_BOUNDS=1,1 TPU_WORKER_HOSTNAMES=a")
    assert cluster.refuse_lone_host() is None


def test_devices_of_other_hosts_are_refused_without_joining(monkeypatch):
    monkeypatch.setattr(devices, "Mesh", lambda *_: SimpleNamespace(is_multi_process=True))
    with pytest.raises(RoveError, match="--distributed"):
        devices.Devices()


@pytest.mark.parametrize(
    ("variables", "hosts", "expected"),
    [
        ("PMI_SIZE=4 PMI_RANK=3", None, (4, 3)),
        (f"{SLURM} OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0", None, (2, 0)),
        ("JOB_COMPLETION_INDEX=2", 3, (3, 2)),
    ],
)
def test_a_launcher_numbers_the_hosts(environment, join, variables, hosts, expected):
    environment(variables)
    options = join("127.0.0.1:1", hosts)
    assert (options["num_processes"], options["process_id"]) == expected
    assert options["cluster_detection_method"] == "deactivate"


@pytest.mark.parametrize("flags", [("127.0.0.1:1", 2), (None, 2, 0), ("127.0.0.1", 2, 0)])
def test_half_an_address_is_refused(environment, join, flags):
    environment("")
    with pytest.raises(RoveError, match="HOST:PORT"):
        join(*flags)


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        (f"{EIGHT_GPUS} SLURM_STEP_TASKS_PER_NODE=1(x32) SLURM_LOCALID=0", list(range(8))),
        (f"{EIGHT_GPUS} SLURM_STEP_TASKS_PER_NODE=2(x16) SLURM_LOCALID=1", [4, 5, 6, 7]),
        (f"{EIGHT_GPUS} SLURM_STEP_TASKS_PER_NODE=8(x4) SLURM_LOCALID=5", [5]),
        ("CUDA_VISIBLE_DEVICES=5 SLURM_STEP_TASKS_PER_NODE=8(x4) SLURM_LOCALID=5", [0]),
        ("CUDA_VISIBLE_DEVICES=2,3 SLURM_STEP_TASKS_PER_NODE=2 SLURM_GPUS_PER_TASK=2", [0, 1]),
        (f"{EIGHT_GPUS} SLURM_STEP_TASKS_PER_NODE=1 JAX_LOCAL_DEVICE_IDS=3", None),
    ],
)
def test_the_tasks_on_a_node_share_its_gpus(environment, join, variables, gpus):
    environment(f"{SLURM} {variables}")
    assert join()["local_device_ids"] == gpus


@pytest.mark.parametrize(
    ("backend", "count", "words", "expected"),
    [
        ("cpu", 1, 1e9, (128, 0, 1)),
        ("cpu", 3, 0, (129, 0, 1)),
        ("gpu", 1, 0, (128, 0, 8)),
        ("gpu", 1, 1e8, (256, 128, 4)),
        ("gpu", 1, 1e10, (1024, 128, 1)),
        ("tpu", 32, 1e9, (2048, 128, 16)),
        ("tpu", 256, 0, (256, 0, 16)),
    ],
)
def test_the_back_end_and_the_budget_choose_the_batch(monkeypatch, backend, count, words, expected):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    chips = SimpleNamespace(count=count)
    train = sizing.with_batch_rows(override(Config(), {"train.words": words}), chips).train
    size = sizing.steps_a_dispatch(train, train.batch_rows, chips)
    assert (train.batch_rows, train.early_rows, size) == expected


def test_a_run_keeps_its_batch_on_another_back_end(tiny_run, monkeypatch):
    shutil.copytree(tiny_run, "run")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    config = override(Config(), {"workdir": "run", "train.words": 1e9})
    train = sizing.with_batch_rows(config, SimpleNamespace(count=2)).train
    assert (train.batch_rows, train.early_rows) == (8, 0)


def test_runs_that_leave_the_batch_open_still_share_stages(tiny_run):
    record = shutil.copytree(tiny_run, Path("runs/first")) / "run.json"
    record.write_text(record.read_text().replace('"batch_rows": 8', '"batch_rows": 128'))
    changes = {"workdir": "runs/second", "train.batch_rows": 0, "model.encoder": "none"}
    share_stages(override(recorded_config("runs/first"), changes))
    assert sorted(os.listdir("runs/second/checkpoints")) == ["skipgram", "spelling"]


@pytest.mark.parametrize(
    ("backend", "cores", "words", "workers"),
    [("cpu", 2, 1e9, 1), ("cpu", 16, 1e9, 4), ("gpu", 16, 8e6, 15), ("gpu", 16, 1e5, 1)],
)
def test_workers_take_spare_cores(monkeypatch, backend, cores, words, workers):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(sizing.loky, "cpu_count", lambda: cores)
    assert sizing.input_workers(TrainConfig(), int(words)) == workers


def test_a_dispatch_ends_where_a_score_is_due():
    parts = dispatches(range(3, 19), size=4, every=10)
    assert [list(part) for part in parts] == [
        [3], [4, 5, 6, 7], [8, 9], [10, 11], [12, 13, 14, 15], [16, 17, 18]
    ]  # fmt: skip


def test_groups_are_the_same_to_the_bit_together_or_apart_in_workers(english):
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(english.words[:5000], 12)) for _ in range(300)]
    targets = rng.standard_normal((300, 8)).astype(np.float16)
    lessons = Lessons(Texts(lines, text_rules("en")), targets, np.arange(300))
    places, made = [(step, number) for step in range(6) for number in range(2)], []
    for workers, calls in [(1, [(places,)]), (2, [([place],) for place in places])]:
        sampler = NoisySampler(lessons, english.saved, 16, 2, Config())
        with mapping(sampler.groups, workers) as make:
            made.append([x.tobytes() for x in jax.tree.leaves(make(calls))])
    assert made[0] == made[1]


def test_workers_outlast_a_signal_to_stop_and_a_dead_one_gets_a_message():
    with mapping(signal.raise_signal, 2) as send:
        assert send([(signal.SIGTERM,), (signal.SIGINT,)]) == [None, None]
    with pytest.raises(RoveError, match="has died"), mapping(os._exit, 2) as leave:
        leave([(1,)])


UNGUARDED_SCRIPT = """
import rove_jax.training.data.running_text, rove_jax.training.data.texts, sys
from rove_jax.training.engine.workers import mapping

with mapping(pow, 2) as powers:
    print(powers([(2, 3), (3, 2)]), "jax" in sys.modules)
"""


def test_workers_need_neither_jax_nor_a_guard_in_the_users_script(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[8, 9] False\n", "")
