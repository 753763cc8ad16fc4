"""The object that `rove_jax.load` returns."""

import dataclasses
import functools
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from rove_jax.errors import RoveError
from rove_jax.model.network import Batch, Rove, assemble, params_of
from rove_jax.serving.inference import Inference, WordTable
from rove_jax.serving.neighbors import Candidates, cosine, unit
from rove_jax.serving.overlap import map_ahead
from rove_jax.serving.packing import round_up, text_rows
from rove_jax.serving.saved import SavedModel, read_model, write_model
from rove_jax.text.batching import as_texts, chunks
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import Tokens, normalize_words, tokenize, tokenize_with_offsets

Texts = str | Iterable[str]
Neighbors = list[tuple[str, float]]

# A larger chunk shares more work between repeated words, and takes more memory.
_CHUNK_CHARACTERS = 2_000_000


class WordVectors(NamedTuple):
    words: list[str]  # as they stand in the text
    offsets: np.ndarray  # (words, 2) start and end in the text as given
    vectors: np.ndarray  # float32 (words, dim)


class Embedder:
    """Turns strings into vectors. It may be shared between threads, and pickled."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved
        self._inference = Inference(saved.config, saved.alphabet, saved.params)
        self._warned = threading.Lock()  # Taken by whichever thread warns, and never released.

    def __reduce__(self) -> tuple[Any, ...]:
        return Embedder, (self.saved,)

    def __repr__(self) -> str:
        encoder = self.saved.config.encoder
        return f"Embedder(language={self.language!r}, dim={self.dim}, encoder={encoder!r})"

    @property
    def dim(self) -> int:
        return self.saved.config.dim

    @property
    def language(self) -> str:
        return self.saved.language

    @property
    def words(self) -> list[str]:
        """The words that `most_similar` chooses from, commonest first. Encoding never uses them."""
        return list(self.saved.word_counts)

    def encode(
        self, texts: Texts, *, normalize: bool = False, progress: bool | None = None
    ) -> np.ndarray:
        """float32 (texts, dim), or (dim,) for one string: the mean of each text's word vectors.

        A text with no words gives zeros. By default a long job shows a progress bar on a terminal.
        """
        blocks = list(self.encode_stream(texts, normalize=normalize, progress=progress))
        vectors = np.concatenate([np.zeros((0, self.dim), np.float32), *blocks])
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_stream(
        self, texts: Texts, *, normalize: bool = False, progress: bool | None = None
    ) -> Iterator[np.ndarray]:
        """`encode` in consecutive (some texts, dim) blocks, for input too large to hold."""
        total = len(texts) if isinstance(texts, Sized) and not isinstance(texts, str) else None
        shown = sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
        with tqdm(total=total, unit=" texts", delay=0 if progress else 2, disable=not shown) as bar:
            # While the device works on one chunk, a second thread tokenises the next.
            parts, table = chunks(as_texts(texts), _CHUNK_CHARACTERS), WordTable()
            split = functools.partial(tokenize, rules=text_rules(self.language))
            for tokens in map_ahead(split, parts, threads=1, depth=1):
                self._check_script(tokens.words)
                vectors = self._inference.text_vectors(tokens, table)
                bar.update(len(vectors))
                yield unit(vectors) if normalize else vectors

    def encode_words(self, text: Texts) -> WordVectors:
        """A vector for each word of one text, in context.

        Given a list of tokens in place of a string, it returns one row a token, with offsets into
        `" ".join(tokens)`. An empty or invisible token gives zeros.
        """
        given = list(as_texts(text))
        if isinstance(text, str):
            words, offsets = tokenize_with_offsets(text, text_rules(self.language))
            given = [text[start:end] for start, end in offsets.tolist()]
        else:
            words = normalize_words(given, text_rules(self.language))
            lengths = np.array([len(token) for token in given], int)
            ends = np.cumsum(lengths + 1) - 1
            offsets = np.stack([ends - lengths, ends], axis=1)
        visible = [word for word in words if word]
        self._check_script(visible)
        vectors = np.zeros((len(words), self.dim), np.float32)
        vectors[np.array(list(map(bool, words)), bool)] = self._inference.word_vectors(
            Tokens(visible, np.array([len(visible)]))
        )
        return WordVectors(given, offsets, vectors)

    def similarity(self, first: Texts, second: Texts) -> Any:
        """The cosine of two texts. Lists give (texts,) cosines, pair by pair or one to many."""
        left, right = self.encode(first), self.encode(second)
        if left.ndim == right.ndim == 2 and len(left) != len(right):
            raise RoveError(
                f"Lists are compared pair by pair, but got {len(left)} and {len(right)}."
            )
        cosines = cosine(left, right)
        return cosines if cosines.ndim else float(cosines)

    def candidates(self, texts: Texts) -> Candidates:
        """Encodes texts once, for any number of `most_similar` calls."""
        texts = list(as_texts(texts))
        return Candidates(texts, self.encode(texts))

    def most_similar(
        self,
        query: Texts | np.ndarray,
        topn: int = 10,
        *,
        candidates: Candidates | Iterable[str] | None = None,
    ) -> Any:
        """[(text, cosine), ...], nearest first; for several queries, a list of those.

        A query is a string or a vector. Among the model's own words, the query itself is left out.
        A query with no words has no neighbours.
        """
        if topn < 1:
            raise RoveError(f"topn is at least 1, but got {topn}.")
        vectors, texts, is_single = self._queries(query)
        own = normalize_words(texts, text_rules(self.language)) if candidates is None else []
        if not isinstance(candidates, Candidates):
            candidates = self._own_words if candidates is None else self.candidates(candidates)
        cosines, positions = candidates.nearest(vectors, topn + bool(own))
        results: list[Neighbors] = []
        for row, vector in enumerate(vectors):
            found = zip(positions[row].tolist(), cosines[row].tolist(), strict=True)
            pairs = [(candidates.texts[position], score) for position, score in found]
            others = [pair for pair in pairs if not own or pair[0] != own[row]]
            results.append(others[:topn] if vector.any() else [])
        return results[0] if is_single else results

    @property
    def module(self) -> Rove:
        """A fresh copy of the Flax NNX network. After tuning it, see `with_module`."""
        params = jax.tree.map(jnp.array, self.saved.params)
        return assemble(self.saved.config, len(self.saved.alphabet), params)

    def with_module(self, module: Rove) -> "Embedder":
        """A model like this one, with the weights of `module`."""
        params = jax.tree.map(np.array, params_of(module))
        return Embedder(dataclasses.replace(self.saved, params=params))

    def prepare(
        self, texts: Texts, *, words: int | None = None, characters: int | None = None
    ) -> Batch:
        """The arrays that `module` takes, one row a text.

        Rows are padded to a power of two, or to exactly `words` and `characters` where those are
        given, so that a jitted step compiles once. A text that does not fit raises an error.
        """
        tokens = tokenize(list(as_texts(texts)), text_rules(self.language))
        steps = words or round_up(tokens.counts.max(initial=0), 16)
        return text_rows(tokens, self.saved.alphabet, steps, characters)

    def save(self, path: str | os.PathLike[str], *, half: bool = False) -> None:
        """Writes a model folder; with `half`, at 16 bits a weight."""
        write_model(self.saved, path, half)

    @functools.cached_property
    def _own_words(self) -> Candidates:
        return self.candidates(self.words)

    def _queries(self, query: Any) -> tuple[np.ndarray, list[str], bool]:
        """(queries, dim) vectors, their texts if they came as texts, and whether there was one."""
        items = (
            [query] if isinstance(query, str) or not isinstance(query, Iterable) else list(query)
        )
        if not items or isinstance(items[0], str | bytes | None):
            return self.encode(items), items, isinstance(query, str)
        vectors = np.asarray(items, np.float32)
        if vectors.shape[-1] != self.dim or vectors.ndim > 2 or not np.isfinite(vectors).all():
            raise RoveError(
                f"A query vector has {self.dim} finite numbers; got shape {vectors.shape}."
            )
        return np.atleast_2d(vectors), [], vectors.ndim == 1

    def _check_script(self, words: list[str]) -> None:
        if self._warned.locked():
            return
        sample = "".join(word[:20] for word in words[:: len(words) // 200 + 1])
        foreign = [letter not in self.saved.alphabet for letter in sample if letter.isalpha()]
        if sum(foreign) > len(foreign) / 2 and self._warned.acquire(blocking=False):
            warnings.warn(
                f"This text is mostly outside the alphabet of the {self.language!r} model, so its "
                "vectors reflect spelling only. Load or train a model for its language.",
                stacklevel=2,
            )


def load(name: str | os.PathLike[str] = "en") -> Embedder:
    """Loads a shipped model ("en", "ru" or "tr"), or the model or run folder at a path."""
    return Embedder(read_model(name))
