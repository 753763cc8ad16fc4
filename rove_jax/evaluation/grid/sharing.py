"""Sparing a run the early stages that another of the grid's runs has finished."""

import dataclasses
from pathlib import Path

from rove_jax.config import Config, flatten, override
from rove_jax.serving.model_folder import DESCRIPTION, RUN_MODEL
from rove_jax.training.engine.run_folder import FORMAT, RunFolder, read_record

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
    finished = []
    for description in sorted(folder.parent.glob(f"*/{RUN_MODEL}/{DESCRIPTION}")):
        run = description.parents[1]
        if (record := read_record(run)) and record["format"] == FORMAT:
            finished.append(override(Config(), record["config"] | {"workdir": run}))
    best = max(finished, key=lambda other: len(shared_stages(config, other)), default=None)
    if best and (stages := shared_stages(config, best)):
        RunFolder(config).start_from(RunFolder(best), stages)
