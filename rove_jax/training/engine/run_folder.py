"""A run's folder: its record, its lock and its checkpoints."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from filelock import FileLock, Timeout

from rove_jax.config import Config, flatten, override
from rove_jax.errors import RoveError
from rove_jax.serving.saved import absolute, restore_arrays, save_arrays
from rove_jax.training.data.corpus import Corpus
from rove_jax.training.engine.devices import on_any_host

FORMAT = 2
# A record in format 1 lacks these settings, and its run was trained as if they had these values.
_IN_FORMAT_1 = {
    "targets.length": 0.0,
    "targets.spelling_words": 0,
    "noise.spelling": 0.0,
    "train.align_axes": False,
}
RECORD, _LOCK = "run.json", ".lock"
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
        """`self.config` is `config`, except that a run in format 1 keeps its own recipe."""
        self.name, self.path, self.config = config.workdir, absolute(config.workdir), config
        self.writes = jax.process_index() == 0
        if (record := self._read_record()) and record["format"] == 1:
            given, default = _settings(config), _settings(Config())
            unset = {k: v for k, v in _IN_FORMAT_1.items() if given[k] == default[k]}
            self.config = override(config, unset)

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
        before = self._read_record()
        changed = [name for name in inputs if before and before["inputs"][name] != inputs[name]]
        if changed:
            raise RoveError(
                f"The {changed[0]} has changed since the run in {self.name} began, so it cannot "
                "resume. Restore it, or start afresh with another --workdir."
            )
        on_any_host(False)
        if self.writes and not before:
            record = {
                "format": FORMAT,
                "config": dataclasses.asdict(self.config),
                "inputs": inputs,
                "files": corpus.files,
            }
            partial = self.path / f".{RECORD}.partial"
            partial.write_text(json.dumps(record, indent=2) + "\n")
            partial.replace(self.path / RECORD)

    def last_step(self, stage: str) -> int:
        """The step of the stage's newest checkpoint, or 0."""
        return max(self._steps(stage), default=0)

    def save(self, stage: str, step: int, state: Any) -> None:
        """Adds a checkpoint of NumPy arrays. Older ones go only once it is whole."""
        if self.writes:
            folder = self._folder(stage)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                save_arrays(folder / str(step), _by_path(state))
            except (OSError, ValueError) as error:
                raise RoveError(
                    f"Cannot write a checkpoint in {folder}; is the disk full? Earlier ones are "
                    f"intact, and the same command resumes. ({str(error)[:200]})"
                ) from error
            finally:
                kept = {str(step) for step in sorted(self._steps(stage))[-_KEPT:]}
                for entry in folder.iterdir():
                    if entry.name not in kept:
                        entry.rmtree(missing_ok=True)
        on_any_host(False)

    def restore(self, stage: str, like: Any) -> Any:
        """The newest checkpoint, in the structure of `like`."""
        path = self._folder(stage) / str(self.last_step(stage))
        try:
            arrays = restore_arrays(path)
            return jax.tree.unflatten(
                jax.tree.structure(like), [arrays[key] for key in _by_path(like)]
            )
        except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
            raise RoveError(
                f"{path} is damaged. Delete it to resume from an earlier step."
            ) from error

    def _folder(self, stage: str) -> epath.Path:
        return self.path / "checkpoints" / stage

    def _steps(self, stage: str) -> list[int]:
        entries = self._folder(stage).iterdir() if self._folder(stage).exists() else []
        return [
            int(e.name) for e in entries if e.name.isdigit() and ocp.path.step.is_path_finalized(e)
        ]

    def _read_record(self) -> dict[str, Any] | None:
        if not (self.path / RECORD).exists():
            return None
        try:
            record = json.loads((self.path / RECORD).read_bytes())
            is_newer = record["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise RoveError(f"{self.path / RECORD} is damaged.") from error
        if is_newer:
            raise RoveError(f"The run in {self.name} has a newer format. Upgrade rove-jax.")
        return record

    def _check_settings(self) -> None:
        record = self._read_record()
        if record is None:
            entries = (
                self.path.iterdir() if self.path.is_dir() else [self.path] * self.path.exists()
            )
            if any(not entry.name.startswith(".") for entry in entries):
                raise RoveError(
                    f"{self.name} holds something other than a run; choose another --workdir."
                )
            return
        before = _settings(override(override(Config(), _IN_FORMAT_1), record["config"]))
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


def _settings(config: Config) -> dict[str, Any]:
    return dict(flatten(dataclasses.asdict(config)))


def _by_path(state: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}
