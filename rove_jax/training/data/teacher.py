"""Teachers: a file of word vectors, or a sentence-transformers model and its cached vectors."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.atomic import replacing
from rove_jax.io.cache import cache_key
from rove_jax.io.checksums import checksums
from rove_jax.io.paths import as_path
from rove_jax.io.vectors import read_vectors
from rove_jax.model.products import uses_bfloat16
from rove_jax.text.emoji import describe_emoji
from rove_jax.text.rules import TextRules
from rove_jax.text.tokenize import tokenize
from rove_jax.training.data.sentences import text_hash

_SHARD_TEXTS = 16_384  # Stopping loses at most this much work.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 65_536}


def is_sentence_teacher(name: str) -> bool:
    """True for a model's folder or its name on a hub; false for a file of word vectors."""
    path = as_path(name)
    if path.exists():
        return path.is_dir()
    is_file_name = re.search(r"\.(txt|vec|bin|gz|bz2|xz|zst)$", name, re.IGNORECASE)
    return bool(re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)) and not is_file_name


def read_word_teacher(path: str, rules: TextRules, limit: int) -> tuple[list[str], np.ndarray]:
    """The file's first words that are one token each, and their (words, width) vectors."""
    found: dict[str, np.ndarray] = {}
    entries = read_vectors(path)
    while len(found) < limit and (chunk := list(itertools.islice(entries, 10_000))):
        tokens = tokenize([word for word, _ in chunk], rules).by_text()
        for pieces, (_, vector) in zip(tokens, chunk, strict=True):
            if len(pieces) == 1 and len(found) < limit:
                found.setdefault(pieces[0], vector)
    if len(found) < 2:
        raise RoveError(f"The teacher {path} has fewer than two usable words.")
    return list(found), np.stack(list(found.values()))


class SentenceTeacher:
    """Each text's vector is computed once, and then found by the text's hash."""

    def __init__(self, name: str, cache: Path) -> None:
        self._name = name
        self.identity = cache_key(checksums(Path(name))) if Path(name).is_dir() else name
        self._folder = cache / cache_key(self.identity)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """float16 (texts, width) unit vectors."""
        texts = list(map(describe_emoji, texts))
        hashes = np.fromiter(map(text_hash, texts), np.int64, len(texts))
        wanted, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        is_cached = np.zeros(len(wanted), bool)
        for _, _, rows in self._shards(wanted):
            is_cached[rows] = True
        if not is_cached.all():
            self._compute([texts[i] for i in first[~is_cached]])
        vectors = None
        for shard, held, rows in self._shards(wanted):
            if vectors is None:
                vectors = np.empty((len(wanted), shard["vector"].shape[1]), np.float16)
            vectors[rows] = shard["vector"][held]
        assert vectors is not None
        return vectors[place]

    def _shards(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each shard, a mask of its records that are among the sorted hashes, and their places."""
        for file in sorted(self._folder.glob("*.npy")):
            shard = np.load(file, mmap_mode="r")
            hashes = np.array(shard["hash"])
            rows = wanted.searchsorted(hashes)
            held = wanted.take(rows, mode="clip") == hashes
            yield shard, held, rows[held]

    def _compute(self, texts: list[str]) -> None:
        model = self._model
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tqdm(desc="teacher", total=len(texts), unit=" texts", mininterval=5) as bar:
            for start in range(0, len(texts), _SHARD_TEXTS):
                part, vectors = [], []
                for batch in self._batches(texts[start : start + _SHARD_TEXTS]):
                    part += batch
                    vectors.append(
                        model.encode(batch, batch_size=len(batch), normalize_embeddings=True)
                    )
                    bar.update(len(batch))
                fields = [("hash", "<i8"), ("vector", "<f2", vectors[0].shape[1:])]
                shard = np.empty(len(part), fields)
                shard["hash"], shard["vector"] = list(map(text_hash, part)), np.concatenate(vectors)
                with replacing(self._folder / f"{shard['hash'][0]:016x}.npy") as file:
                    np.save(file, shard)

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        """Texts with equal numbers of tokens go together, so that no time is spent on padding."""
        tokenizer = getattr(self._model, "tokenizer", None)
        pieces = tokenizer(texts, verbose=False)["input_ids"] if callable(tokenizer) else texts
        lengths = np.array(list(map(len, pieces)))
        order, room = (
            lengths.argsort(kind="stable"),
            _BATCH_TOKENS.get(self._model.device.type, 8192),
        )
        edges = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // room)) + 1
        return ([texts[i] for i in batch] for batch in np.split(order, edges))

    @functools.cached_property
    def _model(self) -> Any:
        return load_sentence_model(self._name)


def load_sentence_model(name: str) -> Any:
    with needs_extra("teacher", f"The model {name}"):
        import torch
        from sentence_transformers import SentenceTransformer

    dtype = torch.bfloat16 if uses_bfloat16("auto") else torch.float32
    try:
        return SentenceTransformer(name, model_kwargs={"dtype": dtype})
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise RoveError(
            f"{name} is no file, and cannot be loaded as a sentence-transformers model: {cause}"
        ) from error
