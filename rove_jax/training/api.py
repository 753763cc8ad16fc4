"""Training from Python."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rove_jax.config import configure
from rove_jax.errors import RoveError
from rove_jax.io.lines import read_passages
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.model_folder import read_model
from rove_jax.text.batching import as_texts
from rove_jax.training.data.corpus import Corpus, write_corpus
from rove_jax.training.data.held_out import describe_scores
from rove_jax.training.data.inputs import Source
from rove_jax.training.engine.loop import Interrupted, say
from rove_jax.training.pipeline import rules_for, run_training


def train(
    texts: Iterable[str] | None = None,
    language: str | None = None,
    *,
    teacher: str | os.PathLike[str] | None = None,
    init_from: str | os.PathLike[str] | Embedder | None = None,
    workdir: str | os.PathLike[str] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Embedder:
    """Trains a model on sentences or documents, which are read once.

    It ends by printing held-out scores beside character TF-IDF's, on standard error.

    Args:
        texts: without them, the language's named corpus or, for a teacher, its word list.
        language: a code such as "en"; by default that of `init_from`, or English.
        teacher: a sentence-transformers model, or a word2vec or GloVe file.
        init_from: a model to continue from, or its name or folder.
        workdir: where to keep checkpoints, so that the same call resumes. Without it, nothing
            stays on disk.
        config: settings such as {"train.words": 5e6, "model.dim": 128}.
    """
    if isinstance(texts, str | os.PathLike):
        raise RoveError(
            "train takes many texts, not one string or path. For a file, pass open(path)."
        )
    given = configure(config or {})
    with tempfile.TemporaryDirectory(prefix="rove-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        if isinstance(init_from, Embedder):
            init_from.save(scratch / "base")
            init_from = scratch / "base"
        source, kept = os.fspath(init_from or given.init_from), os.fspath(workdir or given.workdir)
        base = read_model(source) if source else None
        chosen = {
            "language": language or (base or given).language,
            "init_from": source,
            "targets.teacher": teacher and os.fspath(teacher),
            "workdir": kept or scratch / "run",
        }
        settings = configure(config or {}, chosen)
        corpus = None
        if texts is not None:
            lines = _stored(as_texts(texts, limit=float("inf")), scratch / "texts.txt")
            write_corpus(lines.lines(), rules_for(settings, base), scratch, "given")
            corpus = Corpus(scratch, [lines])
        try:
            model = run_training(settings, corpus, None if kept else scratch / "teachers")
        except Interrupted:
            if kept:
                raise
            raise KeyboardInterrupt(
                "Nothing was kept. Give a workdir to be able to resume."
            ) from None
    say(describe_scores(model.training["held_out"]))
    return Embedder(model)


def _stored(texts: Iterable[str], path: Path) -> Source:
    """Training reads its texts twice, and an iterator can be read only once."""
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(" ".join(text.replace("\0", " ").split()) + "\n" for text in texts)
    return Source([], "lines", lambda: read_passages(str(path)))
