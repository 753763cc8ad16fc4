"""Trees of NumPy arrays as Orbax checkpoints, which restore on any devices and without Flax."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from rove_jax.io.paths import is_remote


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    """Saves and restores in this process alone, even when it is one of several hosts."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    with contextlib.ExitStack() as stack:
        # absl configures a root logger that has no handler, even as Orbax is imported.
        logging.root.addHandler(placeholder := logging.NullHandler())
        stack.callback(logging.root.removeHandler, placeholder)
        import orbax.checkpoint as ocp

        # Orbax warns of restoring with no target, which is safe for NumPy, and logs each failure
        # at length before it raises it.
        for logger in map(logging.getLogger, ("absl", "asyncio")):
            logger.addFilter(drop)
            stack.callback(logger.removeFilter, drop)
        me = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
        handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
        yield stack.enter_context(ocp.Checkpointer(handler, multiprocessing_options=alone))


def save_arrays(path: Path, arrays: Any) -> None:
    with _checkpointer() as checkpointer:
        checkpointer.save(path, arrays)
    # Orbax notes the absolute path in this marker; a model that is passed on should not tell it.
    (path / "commit_success.txt").write_text("")


def restore_arrays(path: Any) -> Any:
    if is_remote(path):  # So that one library, with one set of credentials, talks to the bucket.
        with tempfile.TemporaryDirectory(prefix="rove-") as name:
            path.download_folder(Path(name, "arrays"))
            return restore_arrays(Path(name, "arrays"))
    with _checkpointer() as checkpointer:
        return checkpointer.restore(path)
