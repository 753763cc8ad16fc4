"""Sparing a run the stages and programs that another of the grid's runs has made."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache

from rove_jax.config import Config, flatten, override
from rove_jax.serving.model_folder import DESCRIPTION, RUN_MODEL
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.run_folder import RunFolder, recorded_config
from rove_jax.training.engine.sizing import with_batch_rows

# The settings that each stage does not read. All the others must be equal.
_UNREAD = {
    "skipgram": ("workdir", "train.words", "model."),
    "spelling": ("workdir", "train.words", "model.encoder"),
}


def shared_stages(first: Config, second: Config) -> list[str]:
    """The stages that give the same weights under both configs."""
    left, right = (dict(flatten(dataclasses.asdict(config))) for config in (first, second))
    differing = [name for name in left if left[name] != right[name]]
    return [s for s, unread in _UNREAD.items() if all(n.startswith(unread) for n in differing)]


def share_stages(config: Config) -> None:
    """Starts a new run from the finished one beside it with which it shares the most stages."""
    folder = Path(config.workdir)
    if folder.exists() or not config.model.lexicon:
        return
    config, finished = with_batch_rows(config, Devices()), []
    for description in sorted(folder.parent.glob(f"*/{RUN_MODEL}/{DESCRIPTION}")):
        run = str(description.parents[1])
        if other := recorded_config(run):
            finished.append(override(other, {"workdir": run}))
    best = max(finished, key=lambda other: len(shared_stages(config, other)), default=None)
    if best and (stages := shared_stages(config, best)):
        RunFolder(config).start_from(RunFolder(best), stages)


@contextlib.contextmanager
def compiling_once() -> Iterator[None]:
    """Every seed and round of a network takes the same step, which JAX would compile for each."""
    before = jax.config.values["jax_compilation_cache_dir"]
    with tempfile.TemporaryDirectory(prefix="rove-") as folder:
        try:
            _cache_programs_in(before or folder)
            yield
        finally:
            _cache_programs_in(before)


def _cache_programs_in(folder: str | None) -> None:
    jax.config.update("jax_compilation_cache_dir", folder)
    compilation_cache.reset_cache()
