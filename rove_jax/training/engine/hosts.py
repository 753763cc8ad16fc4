"""How the hosts of a run agree. All of them must make each of these calls together."""

import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from rove_jax.errors import RoveError


def on_any_host(*flags: bool) -> list[bool]:
    """Each flag, true if it is on any host."""
    if jax.process_count() == 1:
        return list(flags)
    return process_allgather(np.array(flags)).any(axis=0).tolist()


def on_first_host(work: Callable[[], Any]) -> Any:
    """The first host does the work. All get its result, which must suit JSON, or its error."""
    if jax.process_count() == 1:
        return work()
    outcome: dict[str, Any] = {}
    if jax.process_index() == 0:
        try:
            outcome = {"result": work()}
        except (RoveError, OSError) as error:
            outcome = {"error": str(error)}
    message = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
    size = int(broadcast_one_to_all(np.int32(len(message))))
    # Each new length would compile a program.
    sent = broadcast_one_to_all(np.resize(message, max(1 << size.bit_length(), 1 << 14)))
    outcome = json.loads(sent[:size].astype(np.uint8).tobytes())
    if "error" in outcome:
        raise RoveError(outcome["error"])
    return outcome["result"]


def arrays_of_first_host(read: Callable[[], Any], like: Any) -> Any:
    """`on_first_host` for a tree of NumPy arrays with the shapes and types of `like`."""
    found: list[Any] = []
    on_first_host(lambda: found.append(read()))
    arrays = found[0] if found else jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), like)
    return broadcast_one_to_all(arrays)
