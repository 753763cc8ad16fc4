"""Training from Python."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rove_jax.config import Config, override
from rove_jax.errors import RoveError
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.saved import read_model
from rove_jax.text.batching import as_texts
from rove_jax.training.data.corpus import Corpus, write_corpus
from rove_jax.training.pipeline import run_training


def train(
    texts: Iterable[str],
    language: str | None = None,
    *,
    init_from: str | os.PathLike[str] | Embedder | None = None,
    workdir: str | os.PathLike[str] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Embedder:
    """Trains a model on sentences or documents, which are read once.

    Args:
        language: a code such as "en"; by default that of `init_from`, or English.
        init_from: a model to continue from, or its name or folder.
        workdir: where to keep checkpoints, so that the same call resumes. Without it, nothing
            stays on disk.
        config: settings such as {"train.words": 5e6, "model.dim": 128}.
    """
    if isinstance(texts, str | os.PathLike):
        raise RoveError(
            "train takes many texts, not one string or path. For a file, pass open(path)."
        )
    settings = override(Config(), config or {})
    with tempfile.TemporaryDirectory(prefix="rove-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        if isinstance(init_from, Embedder):
            init_from.save(scratch / "base")
            init_from = scratch / "base"
        source = os.fspath(init_from or settings.init_from)
        chosen = {
            "language": language or (read_model(source) if source else settings).language,
            "init_from": source,
            "workdir": os.fspath(workdir or settings.workdir or scratch / "run"),
        }
        settings = override(settings, chosen)
        write_corpus(as_texts(texts, limit=float("inf")), settings.language, scratch, "given")
        return Embedder(run_training(settings, Corpus(scratch, [])))
