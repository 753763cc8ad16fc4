"""RoVe word vectors: a vector for any string, however misspelt.

The names below are imported on first use, so that `import rove_jax` loads nothing heavy.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rove_jax.errors import RoveError
    from rove_jax.serving.embedder import Embedder, load
    from rove_jax.text.noise import add_noise
    from rove_jax.training.api import train

__version__ = "0.4.1"
__all__ = ["Embedder", "RoveError", "add_noise", "load", "train"]

_HOMES = {
    "Embedder": "serving.embedder",
    "RoveError": "errors",
    "add_noise": "text.noise",
    "load": "serving.embedder",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return importlib.import_module("rove_jax.sklearn")
    if name == "train":
        from rove_jax.errors import needs_extra

        with needs_extra("train", "Training"):
            importlib.import_module("rove_jax.training.api")
    if name in _HOMES:
        return getattr(importlib.import_module(f"rove_jax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rove_jax' has no attribute {name!r}")
