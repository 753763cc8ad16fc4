"""A run's folder: its record, its lock and its checkpoints."""

import contextlib
import dataclasses
import itertools
import json
import shutil
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout

from rove_jax.config import Config, flatten, override
from rove_jax.errors import RoveError
from rove_jax.io.atomic import is_unfinished, remove_folder, replacing, replacing_folder
from rove_jax.io.checksums import checksums
from rove_jax.io.paths import is_remote
from rove_jax.model.checkpoints import restore_arrays, save_arrays
from rove_jax.serving.model_folder import (
    DESCRIPTION,
    RUN_MODEL,
    RUN_RECORD,
    absolute,
    read_model,
    write_model,
)
from rove_jax.serving.saved import SavedModel
from rove_jax.training.data.corpus import Corpus
from rove_jax.training.engine.hosts import arrays_of_first_host, on_any_host, on_first_host

FORMAT = 4
_LOCK, _STATE, _CHECKSUMS = ".lock", "state", "checksums.json"
_OWN_MODELS = "fingerprints.txt"
_KEPT = 2
# These may differ between hosts. Inputs are compared by their content instead.
_OWN = (
    "workdir",
    "init_from",
    "targets.teacher",
    "data.",
    "train.checkpoint_seconds",
    "train.workers",
)
# These may change between sittings.
_FREE = (*_OWN, "model.scan", "train.words", "train.score_every", "train.steps_a_dispatch")


class RunFolder:
    """Only the first host reads and writes it, so the hosts need not share it."""

    def __init__(self, config: Config) -> None:
        self.name, self.path, self.config = config.workdir, absolute(config.workdir), config
        self.writes = jax.process_index() == 0

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Checks that the folder is new or holds this same run, and keeps other processes out."""
        with contextlib.ExitStack() as stack:
            on_first_host(lambda: self._claim(stack))
            yield

    def record(self, corpus: Corpus, inputs: dict[str, str]) -> None:
        """Notes what the run reads, or refuses to go on if the content of that has changed."""
        inputs = {"corpus": corpus.fingerprint, **inputs}
        settings = _settings(self.config).items()
        _compare_hosts(
            {name: repr(x) for name, x in settings if not name.startswith(_OWN)} | inputs
        )
        on_first_host(lambda: self._record(corpus, inputs))

    def start_from(self, other: "RunFolder", stages: list[str]) -> None:
        """Makes this new, local folder with the inputs of `other`, and its `stages` as done."""
        with replacing_folder(self.path) as folder:
            record = (read_record(other.path) or {}) | {"config": dataclasses.asdict(self.config)}
            (folder / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n")
            for stage in filter(other.last_step, stages):
                newest = other._folder(stage) / str(other.last_step(stage))
                shutil.copytree(newest, folder / newest.relative_to(other.path))

    def last_step(self, stage: str) -> int:
        """The step of the stage's newest checkpoint, or 0."""
        return on_first_host(lambda: max(self._steps(stage), default=0))

    def save(self, stage: str, step: int, state: Any) -> None:
        """Adds a checkpoint of NumPy arrays. Older ones go only once it is whole."""
        on_first_host(lambda: self._save(stage, step, state))

    def restore(self, stage: str, like: Any) -> Any:
        """The newest checkpoint, in the structure of `like`."""
        path = self._folder(stage) / str(self.last_step(stage))
        return arrays_of_first_host(lambda: _read_checkpoint(path, like), like)

    def save_model(self, model: SavedModel) -> None:
        """Replaces the run's own earlier model, but not another that was saved in its place."""
        on_first_host(lambda: self._save_model(model))

    def _claim(self, stack: contextlib.ExitStack) -> None:
        self._check_settings()
        if not is_remote(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.path / _LOCK, blocking=False))
            except Timeout:
                raise RoveError(f"Another process is training in {self.name}.") from None

    def _record(self, corpus: Corpus, inputs: dict[str, str]) -> None:
        before = read_record(self.path)
        changed = [name for name in inputs if before and before["inputs"][name] != inputs[name]]
        if changed:
            raise RoveError(
                f"The {changed[0]} has changed since the run in {self.name} began, so it cannot "
                "resume. Restore it, or start afresh with another --workdir."
            )
        if not before:
            record = {
                "format": FORMAT,
                "config": dataclasses.asdict(self.config),
                "inputs": inputs,
                "files": corpus.files,
            }
            with replacing(self.path / RUN_RECORD) as file:
                file.write(json.dumps(record, indent=2).encode() + b"\n")

    def _save(self, stage: str, step: int, state: Any) -> None:
        folder = self._folder(stage)
        self._prune(stage)  # What a kill left may be taking the room.
        try:
            with replacing_folder(folder / str(step)) as partial:
                save_arrays(partial / _STATE, _by_path(state))
                (partial / _CHECKSUMS).write_text(json.dumps(checksums(partial / _STATE)))
        except (OSError, ValueError) as error:
            hint = "." if is_remote(folder) else "; is the disk full?"
            raise RoveError(
                f"Cannot write a checkpoint in {folder}{hint} Earlier ones are intact, and "
                f"the same command resumes. ({str(error)[:200]})"
            ) from error
        self._prune(stage)

    def _prune(self, stage: str) -> None:
        kept = {str(step) for step in sorted(self._steps(stage))[-_KEPT:]}
        for entry in self._entries(stage):
            if entry.name not in kept:
                remove_folder(entry)

    def _save_model(self, model: SavedModel) -> None:
        place, note = self.path / RUN_MODEL, self.path / _OWN_MODELS
        own = note.read_text().split() if note.exists() else []
        is_whole = (place / DESCRIPTION).exists() and not is_unfinished(place)
        there = read_model(place).fingerprint if is_whole else None
        if there not in (None, model.fingerprint, *own):
            raise RoveError(
                f"{place} holds a model that this run did not make. Move it, and repeat the "
                "command to save the run's own."
            )
        if there != model.fingerprint:
            with replacing(note) as file:
                file.write("\n".join([*own, model.fingerprint]).encode())
            write_model(model, place)

    def _folder(self, stage: str) -> Any:
        return self.path / "checkpoints" / stage

    def _entries(self, stage: str) -> list[Any]:
        return list(self._folder(stage).iterdir()) if self._folder(stage).exists() else []

    def _steps(self, stage: str) -> list[int]:
        numbered = (entry for entry in self._entries(stage) if entry.name.isdigit())
        return [int(e.name) for e in numbered if (e / _CHECKSUMS).exists() and not is_unfinished(e)]

    def _check_settings(self) -> None:
        record = read_record(self.path)
        if record is None:
            is_free = not self.path.exists() or (
                self.path.is_dir() and all(e.name.startswith(".") for e in self.path.iterdir())
            )
            if not is_free:
                raise RoveError(
                    f"{self.name} holds something other than a run; choose another --workdir."
                )
            return
        if not can_resume(record):
            raise RoveError(
                f"{self.name} holds a run of an earlier release, whose recipe has changed, so it "
                f"cannot resume. To train on from it, give init_from={self.name} and another "
                "--workdir."
            )
        before = _settings(override(Config(), record["config"]))
        differences = [
            f"{name} was {before[name]!r} and is now {value!r}"
            for name, value in _settings(self.config).items()
            if value != before[name] and not name.startswith(_FREE)
        ]
        if differences:
            raise RoveError(
                f"{self.name} holds a run with other settings: {'; '.join(differences)}. "
                "Choose another --workdir."
            )


def read_record(run: Any) -> dict[str, Any] | None:
    if not (run / RUN_RECORD).exists():
        return None
    try:
        record = json.loads((run / RUN_RECORD).read_bytes())
        is_newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise RoveError(f"{run / RUN_RECORD} is damaged.") from error
    if is_newer:
        raise RoveError(f"The run in {run} has a newer format. Upgrade rove-jax.")
    return record


def can_resume(record: dict[str, Any]) -> bool:
    """A run chooses its entries anew when it resumes, and must find those of its checkpoints.

    Since format 3 that choice has changed for continued runs, and in all languages but three.
    """
    if record["format"] == 3:
        config = record["config"]
        return config["language"] in ("en", "ru", "tr") and not config["init_from"]
    return record["format"] == FORMAT


def recorded_config(workdir: str) -> Config | None:
    """The settings with which the run in this folder began, if it holds one that can resume."""
    record = on_first_host(lambda: read_record(absolute(workdir)))
    return override(Config(), record["config"]) if record and can_resume(record) else None


def _read_checkpoint(path: Any, like: Any) -> Any:
    try:
        if checksums(path / _STATE) != json.loads((path / _CHECKSUMS).read_bytes()):
            raise ValueError("a checksum differs")
        arrays = restore_arrays(path / _STATE)
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[key] for key in _by_path(like)])
    except RoveError:  # A bucket that cannot be reached
        raise
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
        raise RoveError(f"{path} is damaged. Delete it to resume from an earlier step.") from error


def _compare_hosts(own: dict[str, str]) -> None:
    """Hosts with unlike settings or inputs would wait for each other at different steps."""
    first = on_first_host(lambda: own)
    differs = on_any_host(*(own.get(name) != value for name, value in first.items()))
    if names := list(itertools.compress(first, differs)):
        raise RoveError(f"The hosts differ in their {', '.join(names)}. Give each the same.")


def _settings(config: Config) -> dict[str, Any]:
    return dict(flatten(dataclasses.asdict(config)))


def _by_path(state: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
