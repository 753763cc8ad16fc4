"""Joining the other processes of a job, whichever launcher started them."""

import contextlib
import glob
import math
import os
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import jax

from rove_jax.errors import RoveError
from rove_jax.training.engine.loop import Interrupted, signals_sent_to


class _Launcher(NamedTuple):
    """The names of the variables that it sets."""

    size: str
    rank: str
    size_on_node: str
    rank_on_node: str


_SLURM = _Launcher(
    "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID"
)
_OPEN_MPI = _Launcher(
    *(f"OMPI_COMM_WORLD_{name}" for name in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK"))
)
_PMI = _Launcher("PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID")
_KUBERNETES_INDEX = "JOB_COMPLETION_INDEX"  # of a pod in an indexed Job, whose size is not told
_BY_HAND = "--coordinator HOST:PORT, --hosts and --host-index"


def refuse_lone_host() -> None:
    """Stops copies of one job from each training alone. It reads only the environment."""
    if not jax.distributed.is_initialized() and (sign := next(_signs_of_others(), None)):
        name, flags = sign
        raise RoveError(
            f"{name} says that this is one of several processes. To train together, add {flags}. "
            f"If each is a run of its own, unset {name}."
        )


def _signs_of_others() -> Iterator[tuple[str, str]]:
    """Variables that show other processes, each with the flags that would join those."""
    launcher = _launcher()
    if launcher and _number(launcher.size) > 1:
        # JAX finds the first host under Slurm, but not under PMI or Open MPI 5.
        yield launcher.size, "--distributed" if launcher is _SLURM else "--coordinator HOST:PORT"
    for name in ("TPU_WORKER_HOSTNAMES", "TPU_PROCESS_ADDRESSES"):
        if "," in os.environ.get(name, ""):
            yield name, "--distributed"
    for name in ("TPU_PROCESS_BOUNDS", "TPU_HOST_BOUNDS", "MEGASCALE_NUM_SLICES"):
        if math.prod(_numbers(name)) > 1:
            yield name, "--distributed"
    if _KUBERNETES_INDEX in os.environ:
        yield _KUBERNETES_INDEX, "--coordinator HOST:PORT and --hosts"


@contextlib.contextmanager
def joined_hosts(coordinator: str | None, hosts: int | None, index: int | None) -> Iterator[None]:
    """Joins the other hosts, at the given address or, without one, as JAX finds them."""
    options = _options(coordinator, hosts, index)
    # The service would take SIGTERM for itself.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        # Python's handlers cannot run during the wait for the others.
        with signals_sent_to(signal.SIG_DFL):
            jax.distributed.initialize(heartbeat_timeout_seconds=30, **options)
    except (ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise RoveError(f"Cannot join the hosts ({cause}). Give {_BY_HAND}.") from error
    try:
        yield
    except Interrupted:  # All hosts stop together.
        raise
    except KeyboardInterrupt as stop:
        _leave("\nrove: stopped.", 128 + getattr(stop, "number", signal.SIGINT))
    except (RoveError, OSError, jax.errors.JaxRuntimeError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, jax.errors.JaxRuntimeError):
            cause = f"A step failed; another host may have died. Start again to resume. ({cause})"
        _leave(f"rove: error: {cause}", 1)


def _leave(message: str, status: int) -> NoReturn:
    """An ordinary exit would wait minutes for hosts that are dead, or waiting for this one."""
    print(message, file=sys.stderr, flush=True)
    os._exit(status)


def _options(coordinator: str | None, hosts: int | None, index: int | None) -> dict[str, Any]:
    """For `jax.distributed.initialize`. What the flags leave out comes from the launcher."""
    options = {"local_device_ids": _own_gpus()}
    if not coordinator and hosts is None and index is None:
        return options
    launcher = _launcher()
    if hosts is None and launcher:
        hosts = _number(launcher.size)
    if index is None:
        index = next(iter(_numbers(launcher.rank if launcher else _KUBERNETES_INDEX)), None)
    if not coordinator or hosts is None or index is None:
        raise RoveError(f"Give all of {_BY_HAND}; a launcher can stand in for the last two.")
    if not re.fullmatch(r".+:\d+", coordinator):
        raise RoveError(f"--coordinator is HOST:PORT, but got {coordinator!r}.")
    return options | {
        "coordinator_address": coordinator,
        "num_processes": hosts,
        "process_id": index,
        # Detection would probe cloud metadata, and the default listens on every interface.
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": coordinator,
    }


def _own_gpus() -> list[int] | None:
    """This task's even share of the GPUs that it sees. JAX would give it one, or all of them."""
    launcher, visible = _launcher(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = glob.glob("/dev/nvidia[0-9]*") if visible is None else re.findall("[^,]+", visible)
    if not launcher or not gpus or "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    share = len(gpus) // (_number(launcher.size_on_node) or 1)
    if not share or (launcher is _SLURM and "SLURM_GPUS_PER_TASK" in os.environ):
        return list(range(len(gpus)))  # The launcher has already shared them out.
    first = share * _number(launcher.rank_on_node)
    return list(range(first, first + share))


def _launcher() -> _Launcher | None:
    """`mpirun` in a Slurm job inherits Slurm's variables, and `srun` can set some of PMI's."""
    present = (each for each in (_OPEN_MPI, _PMI, _SLURM) if each.size in os.environ)
    return max(present, key=lambda each: each.rank_on_node in os.environ, default=None)


def _numbers(name: str) -> list[int]:
    """Those in a variable such as "2,2,1". Slurm's "8(x3),4" gives 8 and 4."""
    return [int(digits) for digits in re.findall(r"(?<![x\d])\d+", os.environ.get(name, ""))]


def _number(name: str) -> int:
    return max(_numbers(name), default=0)
