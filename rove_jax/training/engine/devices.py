"""The devices and hosts that share a run."""

import contextlib
import glob
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rove_jax.errors import RoveError

_TASK_COUNTS = ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


class Devices:
    """Data parallelism: every device holds the whole state and some rows of each batch."""

    def __init__(self, devices: list[Any] | None = None) -> None:
        self.mesh = Mesh(np.array(devices or jax.devices()), ("data",))
        self.count = self.mesh.size
        self.everywhere = NamedSharding(self.mesh, PartitionSpec())
        self.by_rows = NamedSharding(self.mesh, PartitionSpec("data"))

    def replicate(self, tree: Any) -> Any:
        def place(x: np.ndarray) -> jax.Array:
            return jax.make_array_from_callback(x.shape, self.everywhere, lambda _: x.copy())

        return jax.tree.map(lambda x: place(np.asarray(x)), tree)

    def gathered(self, tree: Any) -> Any:
        """Inside `jit`: gives every device all of these arrays."""
        return jax.lax.with_sharding_constraint(tree, self.everywhere)

    def batch(self, make_group: Callable[[int], Any], rows: int) -> Any:
        """A batch made of numbered groups of `group_rows(rows)`. A host makes only those it needs.

        A group depends on its number alone, so the batch is the same for any number of hosts.
        """
        size = group_rows(rows)
        parts = self.by_rows.addressable_devices_indices_map((rows,)).values()
        own = np.unique(np.concatenate([np.arange(rows)[part] for part in parts]))
        numbers, place = np.unique(own // size, return_inverse=True)

        def join(*leaves: np.ndarray) -> jax.Array:
            local = np.concatenate(leaves)[place * size + own % size]
            shape = (rows, *local.shape[1:])
            return jax.make_array_from_process_local_data(self.by_rows, local, shape)

        return jax.tree.map(join, *map(make_group, numbers.tolist()))


def group_rows(rows: int) -> int:
    """How many of a batch's rows are made together: the first divisor from 128 up, or all."""
    return next((size for size in range(128, rows) if rows % size == 0), rows)


def on_any_host(*flags: bool) -> list[bool]:
    """Each flag, true if it is on any host. All hosts must call this together."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()


def wait_for_hosts() -> None:
    """Returns once every host has called it."""
    on_any_host(False)


def describe_devices() -> str:
    devices = jax.devices()
    text = f"Back end {jax.default_backend()}: {len(devices)} x {devices[0].device_kind}"
    if jax.process_count() > 1:
        text += f" on {jax.process_count()} hosts"
    for pattern, kind, extra in [
        ("/dev/nvidia[0-9]*", "GPU", "cuda"),
        ("/dev/accel[0-9]*", "TPU", "tpu"),
    ]:
        if jax.default_backend() == "cpu" and glob.glob(pattern):
            text += f'\nA {kind} is present but unused. To use it: pip install ".[{extra}]"'
    return text


@contextlib.contextmanager
def joined_hosts(coordinator: str | None, hosts: int | None, index: int | None) -> Iterator[None]:
    """Joins the other hosts, at the given address or as the cluster's environment describes."""
    given = [value is not None for value in (coordinator, hosts, index)]
    if any(given) and not all(given):
        raise RoveError("Give all of --coordinator, --hosts and --host-index, or none of them.")
    options: dict[str, Any] = {}
    if coordinator:
        # Detection would probe cloud metadata, and the default listens on every interface.
        options = {
            "cluster_detection_method": "deactivate",
            "coordinator_bind_address": coordinator,
        }
    try:
        jax.distributed.initialize(
            coordinator, hosts, index, heartbeat_timeout_seconds=30, **options
        )
    except ValueError as error:
        raise RoveError(
            f"Cannot join the hosts ({error}). Give --coordinator, --hosts and --host-index."
        ) from error
    try:
        yield
    except (RoveError, OSError, jax.errors.JaxRuntimeError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, jax.errors.JaxRuntimeError):
            cause = f"A step failed; another host may have died. Start again to resume. ({cause})"
        print(f"rove: error: {cause}", file=sys.stderr, flush=True)
        # An ordinary exit would wait minutes for hosts that are dead, or waiting for this one.
        os._exit(1)


def refuse_lone_host() -> None:
    """Stops copies of one job from each training alone into the same run folder."""
    sizes = {
        name: int(os.environ[name]) for name in _TASK_COUNTS if os.environ.get(name, "").isdigit()
    }
    sizes["TPU_WORKER_HOSTNAMES"] = os.environ.get("TPU_WORKER_HOSTNAMES", "").count(",") + 1
    for name, size in sizes.items():
        if size > 1 and not jax.distributed.is_initialized():
            raise RoveError(f"{name} says that this is one of {size} processes. Add --distributed.")
