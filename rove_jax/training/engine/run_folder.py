"""A run's folder: its record, its lock and its checkpoints."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from etils import epath
from filelock import FileLock, Timeout

from rove_jax.config import Config, flatten, override
from rove_jax.errors import RoveError
from rove_jax.io.atomic import replacing, replacing_folder
from rove_jax.io.checksums import checksums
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
from rove_jax.training.engine.devices import wait_for_hosts

FORMAT = 3
_LOCK, _STATE, _CHECKSUMS = ".lock", "state", "checksums.json"
_OWN_MODELS = "fingerprints.txt"
_KEPT = 2
# These may change between sittings. Inputs are compared by their content instead.
_FREE = (
    "workdir",
    "init_from",
    "targets.teacher",
    "data.",
    "model.scan",
    "train.words",
    "train.checkpoint_seconds",
    "train.score_every",
)


class RunFolder:
    """With several hosts, all read the folder and only the first writes to it."""

    def __init__(self, config: Config) -> None:
        self.name, self.path, self.config = config.workdir, absolute(config.workdir), config
        self.writes = jax.process_index() == 0

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Checks that the folder is new or holds this same run, and keeps other processes out."""
        self._check_settings()
        with contextlib.ExitStack() as stack:
            if self.writes and "://" not in self.name:
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.path / _LOCK, blocking=False))
                except Timeout:
                    raise RoveError(f"Another process is training in {self.name}.") from None
            yield

    def record(self, corpus: Corpus, inputs: dict[str, str]) -> None:
        """Notes what the run reads, or refuses to go on if the content of that has changed."""
        inputs = {"corpus": corpus.fingerprint, **inputs}
        before = read_record(self.path)
        changed = [name for name in inputs if before and before["inputs"][name] != inputs[name]]
        if changed:
            raise RoveError(
                f"The {changed[0]} has changed since the run in {self.name} began, so it cannot "
                "resume. Restore it, or start afresh with another --workdir."
            )
        wait_for_hosts()
        if self.writes and not before:
            record = {
                "format": FORMAT,
                "config": dataclasses.asdict(self.config),
                "inputs": inputs,
                "files": corpus.files,
            }
            with replacing(self.path / RUN_RECORD) as file:
                file.write(json.dumps(record, indent=2).encode() + b"\n")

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
        return max(self._steps(stage), default=0)

    def save(self, stage: str, step: int, state: Any) -> None:
        """Adds a checkpoint of NumPy arrays. Older ones go only once it is whole."""
        if self.writes:
            folder = self._folder(stage)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with replacing_folder(folder / str(step)) as partial:
                    save_arrays(partial / _STATE, _by_path(state))
                    (partial / _CHECKSUMS).write_text(json.dumps(checksums(partial / _STATE)))
            except (OSError, ValueError) as error:
                raise RoveError(
                    f"Cannot write a checkpoint in {folder}; is the disk full? Earlier ones are "
                    f"intact, and the same command resumes. ({str(error)[:200]})"
                ) from error
            finally:
                kept = {str(step) for step in sorted(self._steps(stage))[-_KEPT:]}
                for entry in folder.iterdir():
                    if entry.name not in kept:
                        epath.Path(entry).rmtree(missing_ok=True)
        wait_for_hosts()

    def restore(self, stage: str, like: Any) -> Any:
        """The newest checkpoint, in the structure of `like`."""
        path = self._folder(stage) / str(self.last_step(stage))
        try:
            if checksums(path / _STATE) != json.loads((path / _CHECKSUMS).read_bytes()):
                raise ValueError("a checksum differs")
            arrays = restore_arrays(path / _STATE)
            return jax.tree.unflatten(
                jax.tree.structure(like), [arrays[key] for key in _by_path(like)]
            )
        except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
            raise RoveError(
                f"{path} is damaged. Delete it to resume from an earlier step."
            ) from error

    def save_model(self, model: SavedModel) -> None:
        """Replaces the run's own earlier model, but not another that was saved in its place."""
        place, note = self.path / RUN_MODEL, self.path / _OWN_MODELS
        own = note.read_text().split() if note.exists() else []
        there = read_model(place).fingerprint if (place / DESCRIPTION).exists() else None
        if there not in (None, model.fingerprint, *own):
            raise RoveError(
                f"{place} holds a model that this run did not make. Move it, and repeat the "
                "command to save the run's own."
            )
        wait_for_hosts()
        if self.writes and there != model.fingerprint:
            with replacing(note) as file:
                file.write("\n".join([*own, model.fingerprint]).encode())
            write_model(model, place)
        wait_for_hosts()

    def _folder(self, stage: str) -> Any:
        return self.path / "checkpoints" / stage

    def _steps(self, stage: str) -> list[int]:
        entries = self._folder(stage).iterdir() if self._folder(stage).exists() else []
        return [int(e.name) for e in entries if e.name.isdigit() and (e / _CHECKSUMS).exists()]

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
        if record["format"] < FORMAT:
            raise RoveError(
                f"{self.name} holds a run of 0.2.0 or earlier, which opens as a model but cannot "
                f"resume. To train on from it, give init_from={self.name} and another --workdir."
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


def _settings(config: Config) -> dict[str, Any]:
    return dict(flatten(dataclasses.asdict(config)))


def _by_path(state: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
