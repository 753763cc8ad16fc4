"""The saved model: a folder with rove.json, words.tsv and an Orbax checkpoint in params/."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from rove_jax.config import Config, ModelConfig, override
from rove_jax.errors import RoveError
from rove_jax.model.network import Params, outline, params_of

FORMAT = 1
SHIPPED = ("en", "ru", "tr")
DESCRIPTION, _WORDS, _PARAMS = "rove.json", "words.tsv", "params"
RUN_MODEL = "model"
"""The model's folder inside a run folder."""


@dataclasses.dataclass(frozen=True)
class SavedModel:
    language: str
    config: ModelConfig
    alphabet: str
    params: Params  # float32 NumPy arrays
    word_counts: dict[str, int]  # the words offered as neighbours, commonest first
    training: dict[str, Any]  # how the model was made; informative only


def absolute(path: str | os.PathLike[str]) -> epath.Path:
    """A local or gs:// path in the form that Orbax accepts."""
    return epath.Path(path if "://" in str(path) else Path(path).expanduser().resolve())


def find_model(name: str | os.PathLike[str]) -> epath.Path:
    """The folder of a shipped model, a saved model or a finished run."""
    folder = absolute(Path(__file__).parents[1] / "pretrained" / name if name in SHIPPED else name)
    for candidate in (folder, folder / RUN_MODEL):
        if (candidate / DESCRIPTION).exists():
            return candidate
    if (folder / "run.json").exists():
        raise RoveError(f"The run in {name} has not finished. Repeat its command to resume it.")
    problem = f"{name} holds no {DESCRIPTION}" if folder.exists() else f"There is no folder {name}"
    raise RoveError(f"{problem}. Give a model or run folder, or one of {', '.join(SHIPPED)}.")


def _checkpointer() -> Any:
    """Saves and restores in this process alone, even when it is one of several hosts."""
    import orbax.checkpoint as ocp

    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def save_arrays(path: epath.Path, arrays: Any) -> None:
    """Writes a tree of NumPy arrays with Orbax, which names the folder only once it is whole."""
    with _checkpointer() as checkpointer:
        checkpointer.save(path, arrays)
    # Orbax notes the absolute path in this marker; a model that is passed on should not tell it.
    (path / "commit_success.txt").write_text("")


def restore_arrays(path: epath.Path) -> Any:
    import logging

    # Orbax warns about restoring with no target tree, which is safe for NumPy leaves.
    logging.getLogger("absl").setLevel(logging.ERROR)
    with _checkpointer() as checkpointer:
        return checkpointer.restore(path)


def write_model(model: SavedModel, path: str | os.PathLike[str], half: bool = False) -> None:
    """Writes a model folder. An older model there is replaced; anything else is left alone."""
    folder = absolute(path)
    if folder.exists():
        names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else {folder.name}
        if names and (DESCRIPTION not in names or names - {DESCRIPTION, _WORDS, _PARAMS}):
            raise RoveError(f"{path} holds something other than a model; choose an empty folder.")
    partial, old = (folder.parent / f".{folder.name}.{stage}" for stage in ("partial", "old"))
    partial.rmtree(missing_ok=True)
    partial.mkdir(parents=True)
    try:
        _write_files(model, partial, np.float16 if half else np.float32)
        if folder.exists():
            old.rmtree(missing_ok=True)
            folder.rename(old)
        partial.rename(folder)
        old.rmtree(missing_ok=True)
    finally:
        partial.rmtree(missing_ok=True)


def _write_files(model: SavedModel, folder: epath.Path, dtype: type) -> None:
    save_arrays(folder / _PARAMS, jax.tree.map(lambda x: np.asarray(x, dtype), model.params))
    words = "".join(f"{word}\t{count}\n" for word, count in model.word_counts.items()).encode()
    (folder / _WORDS).write_bytes(words)
    description = {
        "format": FORMAT,
        "language": model.language,
        "alphabet": model.alphabet,
        "model": dataclasses.asdict(model.config),
        "words_sha256": hashlib.sha256(words).hexdigest(),
        "training": model.training,
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")


def read_model(name: str | os.PathLike[str]) -> SavedModel:
    folder = find_model(name)
    part = DESCRIPTION
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format"] > FORMAT:
            raise RoveError(
                f"{name} is in model format {description['format']}, newer than the {FORMAT} that "
                "this rove-jax reads. Upgrade rove-jax."
            )
        config = override(Config(), {key: description[key] for key in ("language", "model")})
        alphabet, training = description["alphabet"], description["training"]
        part = _WORDS
        words = (folder / _WORDS).read_bytes().replace(b"\r\n", b"\n")
        if hashlib.sha256(words).hexdigest() != description["words_sha256"]:
            raise ValueError("its checksum differs")
        part = _PARAMS
        params = jax.tree.map(lambda x: np.asarray(x, np.float32), restore_arrays(folder / _PARAMS))
        expected = params_of(outline(config.model, len(alphabet)))
        if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, expected):
            raise ValueError(f"the weights do not fit the network in {DESCRIPTION}")
    except RoveError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise RoveError(f"{folder / part} is damaged or incomplete ({cause}).") from error
    cells = words.decode().split()
    counts = dict(zip(cells[::2], map(int, cells[1::2]), strict=True))
    return SavedModel(config.language, config.model, alphabet, params, counts, training)
