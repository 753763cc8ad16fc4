"""A fitted classifier as plain data: scoring texts, and its folder. NumPy is all that it needs."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from rove_jax.errors import RoveError
from rove_jax.io.atomic import replacing_folder
from rove_jax.io.checksums import checksum
from rove_jax.io.paths import PathName
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.model_folder import RUN_MODEL, absolute, read_model, reading, write_model
from rove_jax.serving.neighbors import unit

FORMAT = 1
_DESCRIPTION, _HEAD = "classifier.json", "head.safetensors"
_SCORED_AT_ONCE = 256  # texts, whose kernel values should stay in the processor's cache


class Head(NamedTuple):
    """Class logits from a text's vector. A linear head has no centres, a kernel head no slopes."""

    mean: np.ndarray  # (dim,) of the training texts' unit vectors
    centres: np.ndarray  # (centres, dim), as long as the kernel is narrow
    weights: np.ndarray  # (centres, classes)
    slopes: np.ndarray  # (dim, classes)
    bias: np.ndarray  # (classes,)

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """float32 (texts, classes) from (texts, dim). A text with no words favours no class."""
        centred = unit(vectors) - self.mean
        logits, directions = centred @ self.slopes + self.bias, unit(centred)
        for start in range(0, len(vectors), _SCORED_AT_ONCE):
            part = slice(start, start + _SCORED_AT_ONCE)
            logits[part] += kernel(directions[part], self.centres) @ self.weights
        return logits * vectors.any(axis=1, keepdims=True)


def kernel(directions: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(texts, centres) from (texts, dim) unit vectors: Gaussian in distance, but for a factor."""
    products = directions @ centres.T
    return np.exp(products, out=products)


class Classifier(NamedTuple):
    embedder: Embedder
    head: Head

    def logits(self, texts: Iterable[str]) -> np.ndarray:
        """float32 (texts, classes)."""
        blocks = map(self.head.logits, self.embedder.encode_stream(texts, progress=False))
        return np.concatenate([np.zeros((0, len(self.head.bias)), np.float32), *blocks])


def write_classifier(classifier: Classifier, notes: dict[str, Any], path: PathName) -> None:
    """`notes` are kept as JSON. An older classifier at `path` is replaced, and nothing else."""
    place = absolute(path)
    names = {entry.name for entry in place.iterdir()} if place.is_dir() else set()
    if names and (_DESCRIPTION not in names or names - {_DESCRIPTION, _HEAD, RUN_MODEL}):
        raise RoveError(f"{path} holds something other than a classifier; choose an empty folder.")
    arrays = {name: np.ascontiguousarray(x) for name, x in classifier.head._asdict().items()}
    head = safetensors.numpy.save(arrays)
    description = {"format": FORMAT, **notes, "checksum": _checksum(classifier, head, notes)}
    with replacing_folder(place) as folder:
        write_model(classifier.embedder.saved, folder / RUN_MODEL, orbax=False)
        (folder / _HEAD).write_bytes(head)
        (folder / _DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")


def read_classifier(path: PathName) -> tuple[Classifier, dict[str, Any]]:
    """What `write_classifier` was given."""
    folder = absolute(path)
    if not (folder / _DESCRIPTION).exists():
        raise RoveError(f"There is no {_DESCRIPTION} in {path}. Give the folder that save wrote.")
    with reading(folder):
        notes = json.loads((folder / _DESCRIPTION).read_bytes())
        if (version := notes.pop("format")) > FORMAT:
            raise RoveError(
                f"{path} is in classifier format {version}, newer than the {FORMAT} that this "
                "rove-jax reads. Upgrade rove-jax."
            )
        head, expected = (folder / _HEAD).read_bytes(), notes.pop("checksum")
        embedder = Embedder(read_model(folder / RUN_MODEL))
        classifier = Classifier(embedder, Head(**safetensors.numpy.load(head)))
        if _checksum(classifier, head, notes) != expected:
            raise ValueError("its checksum differs")
    return classifier, notes


def _checksum(classifier: Classifier, head: bytes, notes: dict[str, Any]) -> str:
    """It ties a head to its labels, and to the model whose vectors it was fitted on."""
    described = json.dumps([classifier.embedder.fingerprint, notes], sort_keys=True)
    return checksum(described.encode() + head)
