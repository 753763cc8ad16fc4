"""Reading and writing the model folder that docs/format.md describes."""

import contextlib
import importlib.util
import json
import lzma
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.config import flatten, model_config
from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.atomic import UNFINISHED, replacing_folder
from rove_jax.io.checksums import checksum, checksums, read_checked
from rove_jax.io.paths import PathName, as_path, is_remote
from rove_jax.serving.saved import Index, SavedModel, nested
from rove_jax.serving.weights_file import decode_weights, encode_weights
from rove_jax.text.rules import TextRules, text_rules

FORMAT = 2
SHIPPED = ("en", "de", "es", "fr", "pt", "ru", "tr")
DESCRIPTION, _WEIGHTS, _WORDS, _PARAMS = (
    "rove.json",
    "weights.safetensors",
    "words.txt.xz",
    "params",
)
_WRITTEN = "written.txt.xz"
_WORDS_IN_FORMAT_1 = "words.tsv"
RUN_RECORD, RUN_MODEL = "run.json", "model"
"""What a run folder holds."""


def absolute(path: PathName) -> Any:
    """A local or gs:// path in the form that Orbax accepts."""
    return as_path(path) if is_remote(path) else Path(path).expanduser().resolve()


def read_model(name: PathName) -> SavedModel:
    """A shipped model, a saved model or a run's."""
    if name in SHIPPED and any(Path(name, file).exists() for file in (DESCRIPTION, RUN_RECORD)):
        message = f"{name!r} means the shipped model. For the folder of that name, write ./{name}."
        warnings.warn(message, stacklevel=3)
    place = absolute(Path(__file__).parents[1] / "pretrained" / name if name in SHIPPED else name)
    folder = next((f for f in (place, place / RUN_MODEL) if (f / DESCRIPTION).exists()), None)
    if folder is None and (place / RUN_RECORD).exists():
        with needs_extra("train", "Opening an unfinished run"):
            from rove_jax.training.older_runs import unfinished_model

        return unfinished_model(place)
    if folder is None:
        problem = (
            f"{name} holds no {DESCRIPTION}" if place.exists() else f"There is no folder {name}"
        )
        raise RoveError(f"{problem}. Give a model or run folder, or one of {', '.join(SHIPPED)}.")
    with reading(folder / DESCRIPTION):
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format"] > FORMAT:
            raise RoveError(
                f"{name} is in model format {description['format']}, newer than the {FORMAT} that "
                "this rove-jax reads. Upgrade rove-jax."
            )
        return (_read_format_1 if description["format"] == 1 else _read)(folder, description)


def write_model(
    model: SavedModel, path: PathName, half: bool = False, compact: bool = False, orbax: bool = True
) -> None:
    """An older model at `path` is replaced; anything else is left alone.

    Without `orbax`, or with `compact`, the weights are not written a second time for Orbax.
    """
    place = absolute(path)
    if place.exists():
        names = {entry.name for entry in place.iterdir()} if place.is_dir() else {place.name}
        ours = {DESCRIPTION, _WEIGHTS, _WORDS, _WRITTEN, _PARAMS, _WORDS_IN_FORMAT_1, UNFINISHED}
        if names and (not names & {DESCRIPTION, UNFINISHED} or names - ours):
            raise RoveError(f"{path} holds something other than a model; choose an empty folder.")
    with replacing_folder(place) as folder:
        (folder / _WEIGHTS).write_bytes(encode_weights(model.arrays(), half, compact))
        (folder / _WORDS).write_bytes(lzma.compress("\n".join(model.words).encode()))
        if written := "\n".join(model.written.values()):
            (folder / _WRITTEN).write_bytes(lzma.compress(written.encode()))
        if orbax and not compact and importlib.util.find_spec("orbax"):
            from rove_jax.model.checkpoints import save_arrays

            dtype = np.float16 if half else np.float32
            params = {name: x.astype(dtype) for name, x in flatten(model.params)}
            save_arrays(folder / _PARAMS, nested(params))
        description = {
            "format": FORMAT,
            **model.description(),
            "training": model.training,
            "checksums": checksums(folder),
        }
        description["checksum"] = _own_checksum(description)
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")


def format_1_model(description: dict[str, Any], params: Any, words: list[str]) -> SavedModel:
    """A model of 0.1.0 or 0.2.0, from its description and the weights that Orbax restored."""
    from rove_jax.model.network import Sizes, outline, params_of

    settings = {**description["model"], "lexicon": False, "precision": "float32"}
    config, alphabet = model_config(settings), description["alphabet"]
    weights = {name: np.asarray(x, np.float32) for name, x in flatten(params)}
    expected = flatten(params_of(outline(config, Sizes(len(alphabet)))))
    if {name: x.shape for name, x in weights.items()} != {name: x.shape for name, x in expected}:
        raise ValueError("the weights do not fit the network")
    if not all(np.isfinite(x).all() for x in weights.values()):
        raise ValueError("a weight is not finite")
    rules = text_rules(description["language"], version=1)
    training = without_paths(description["training"])
    return SavedModel(rules, config, alphabet, nested(weights), words, None, training)


def without_paths(training: dict[str, Any]) -> dict[str, Any]:
    """A training record that names files but not where they are."""

    def last_part(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(last_part, value))
        return value.replace("\\", "/").rstrip("/").rpartition("/")[2]

    paths = ("workdir", "init_from", "data.corpus", "targets.teacher")
    settings = flatten(training.get("config", {}))
    config = nested({name: last_part(x) if name in paths else x for name, x in settings})
    files = [{**file, "path": last_part(file["path"])} for file in training.get("files", [])]
    return {**training, "config": config, "files": files}


@contextlib.contextmanager
def reading(path: Any) -> Iterator[None]:
    try:
        yield
    except RoveError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise RoveError(f"{path} is damaged or incomplete ({cause}).") from error


def _own_checksum(description: dict[str, Any]) -> str:
    rest = {name: value for name, value in description.items() if name != "checksum"}
    return checksum(json.dumps(rest, sort_keys=True).encode())


def _read(folder: Any, description: dict[str, Any]) -> SavedModel:
    if _own_checksum(description) != description["checksum"]:
        raise ValueError("its checksum differs")
    files, has_params = {}, (folder / _PARAMS).exists()
    for name in description["checksums"]:
        if name in (_WEIGHTS, _WORDS, _WRITTEN) or has_params:
            with reading(folder / name.partition("/")[0]):
                files[name] = read_checked(folder, name, description["checksums"])
    arrays = nested(decode_weights(files[_WEIGHTS]))
    written = lzma.decompress(files[_WRITTEN]).decode().split() if _WRITTEN in files else []
    return SavedModel(
        TextRules.from_json(description["text_rules"]),
        model_config({**description["model"], "precision": "float32"}),
        description["alphabet"],
        arrays["params"],
        lzma.decompress(files[_WORDS]).decode().split(),
        Index(**arrays["index"]) if "index" in arrays else None,
        description["training"],
        {word.casefold(): word for word in written},
    )


def _read_format_1(folder: Any, description: dict[str, Any]) -> SavedModel:
    with needs_extra("train", "A model saved by 0.2.0 or earlier"):
        from rove_jax.model.checkpoints import restore_arrays

    with reading(folder / _WORDS_IN_FORMAT_1):
        listed = (folder / _WORDS_IN_FORMAT_1).read_bytes().replace(b"\r\n", b"\n")
        if checksum(listed) != description["words_sha256"]:
            raise ValueError("its checksum differs")
    with reading(folder / _PARAMS):
        params = restore_arrays(folder / _PARAMS)
        return format_1_model(description, params, listed.decode().split()[::2])
