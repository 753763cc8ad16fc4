"""The devices that share a run."""

import glob
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rove_jax.errors import RoveError


class Devices:
    """Data parallelism: every device holds the whole state and some rows of each batch."""

    def __init__(self, devices: list[Any] | None = None) -> None:
        self.mesh = Mesh(np.array(devices or jax.devices()), ("data",))
        # The hosts of a TPU pod see each other's chips, even where no variable tells of them.
        if self.mesh.is_multi_process and not jax.distributed.is_initialized():
            raise RoveError("These devices belong to several hosts. Add --distributed.")
        self.count = self.mesh.size
        self.everywhere = NamedSharding(self.mesh, PartitionSpec())

    def replicate(self, tree: Any) -> Any:
        def place(x: np.ndarray) -> jax.Array:
            return jax.make_array_from_callback(x.shape, self.everywhere, lambda _: x.copy())

        return jax.tree.map(lambda x: place(np.asarray(x)), tree)

    def gathered(self, tree: Any) -> Any:
        """Inside `jit`: gives every device all of these arrays."""
        return jax.lax.with_sharding_constraint(tree, self.everywhere)

    def own_groups(self, rows: int) -> list[int]:
        """A batch is made in numbered groups of `group_rows(rows)`. This host needs only these."""
        return np.unique(self._own_rows(rows) // group_rows(rows)).tolist()

    def batches(self, groups: list[Any], rows: int) -> Any:
        """(steps, rows, ...) arrays, from the `own_groups` of one step after another."""
        size, own = group_rows(rows), self._own_rows(rows)
        numbers, place = np.unique(own // size, return_inverse=True)
        by_rows = NamedSharding(self.mesh, PartitionSpec(None, "data"))

        def join(*leaves: np.ndarray) -> jax.Array:
            local = np.concatenate(leaves).reshape(-1, len(numbers) * size, *leaves[0].shape[1:])
            if local.shape[1] > len(own):
                local = local[:, place * size + own % size]
            shape = (len(local), rows, *local.shape[2:])
            return jax.make_array_from_process_local_data(by_rows, local, shape)

        return jax.tree.map(join, *groups)

    def _own_rows(self, rows: int) -> np.ndarray:
        sharding = NamedSharding(self.mesh, PartitionSpec("data"))
        parts = sharding.addressable_devices_indices_map((rows,)).values()
        return np.unique(np.concatenate([np.arange(rows)[part] for part in parts]))


def group_rows(rows: int) -> int:
    """How many of a batch's rows are made together: the first divisor from 128 up, or all."""
    return next((size for size in range(128, rows) if rows % size == 0), rows)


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
