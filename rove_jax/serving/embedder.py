"""The object that `rove_jax.load` returns."""

import dataclasses
import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from rove_jax.errors import RoveError, needs_extra
from rove_jax.forward.network import Batch
from rove_jax.serving.backend import backend_class
from rove_jax.serving.inference import Inference, sum_runs
from rove_jax.serving.language_check import LanguageCheck
from rove_jax.serving.model_folder import read_model, write_model
from rove_jax.serving.neighbors import Candidates, cosine, unit
from rove_jax.serving.packing import round_up, spellings_of, text_rows
from rove_jax.serving.saved import SavedModel
from rove_jax.text.batching import as_texts, chunks
from rove_jax.text.codes import bounds_of, lengths_of
from rove_jax.text.tokenize import (
    Tokens,
    is_plain_word,
    normalize_words,
    tokenize,
    tokenize_with_offsets,
)

if TYPE_CHECKING:
    from rove_jax.model.network import Rove

Texts = str | Iterable[str]
Neighbors = list[tuple[str, float]]
Among = Candidates | Iterable[str] | None

# A larger chunk shares more of the search for new words, and takes more memory.
_CHUNK_CHARACTERS = 1_000_000
_NEIGHBOR_WORDS = 40_000


class WordVectors(NamedTuple):
    words: list[str]  # as they stand in the text
    offsets: np.ndarray  # (words, 2) start and end in the text as given
    vectors: np.ndarray  # float32 (words, dim)
    readings: list[str]  # what each was most likely meant as, normalised


class Embedder:
    """Turns strings into vectors. It may be shared between threads, pickled and forked."""

    def __init__(self, saved: SavedModel, backend: str = "numpy") -> None:
        self.saved, self.backend = saved, backend
        self._inference = Inference(saved, backend_class(saved, backend))
        self._check_language = LanguageCheck(saved)

    def __reduce__(self) -> tuple[Any, ...]:
        return Embedder, (self.saved, self.backend)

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
    def fingerprint(self) -> str:
        """Differs whenever two models' vectors are not comparable."""
        return self.saved.fingerprint

    @property
    def words(self) -> list[str]:
        """The words that `most_similar` chooses from, commonest first."""
        words, index = self.saved.words, self.saved.index
        if index:  # Continued training adds its entries at the end.
            words = [words[i] for i in (-index.log_frequency).argsort(kind="stable").tolist()]
        return list(itertools.islice(filter(is_plain_word, words), _NEIGHBOR_WORDS))

    def encode(
        self, texts: Texts, *, normalize: bool = False, progress: bool | None = None
    ) -> np.ndarray:
        """float32 (texts, dim), or (dim,) for one string: the mean of each text's word vectors.

        A text with no words gives zeros. By default a long job shows a progress bar on a terminal.
        """
        blocks = list(self.encode_stream(texts, normalize=normalize, progress=progress))
        vectors = np.concatenate(blocks) if blocks else np.zeros((0, self.dim), np.float32)
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_stream(
        self, texts: Texts, *, normalize: bool = False, progress: bool | None = None
    ) -> Iterator[np.ndarray]:
        """`encode` in consecutive (some texts, dim) blocks, for input too large to hold."""
        blocks: Iterator[np.ndarray] = map(self._encode, chunks(as_texts(texts), _CHUNK_CHARACTERS))
        delay = 0 if progress else 2
        if progress is None:
            progress = not isinstance(texts, str) and sys.stderr is not None and sys.stderr.isatty()
        if progress:
            total = len(texts) if isinstance(texts, Sized) and not isinstance(texts, str) else None
            blocks = _with_progress(blocks, total, delay)
        return map(unit, blocks) if normalize else blocks

    def encode_words(self, text: Texts) -> WordVectors:
        """A vector and a reading for each word of one text, in context.

        Given a list of tokens in place of a string, it returns one row a token, with offsets into
        `" ".join(tokens)`. An empty or invisible token gives zeros.
        """
        given = list(as_texts(text))
        if not isinstance(text, str):
            return self._encode_tokens(given)
        words, spans = tokenize_with_offsets(text, self.saved.rules)
        self._check_language(words)
        read = self._inference.read_words(Tokens(words, np.array([len(words)])))
        # Normalising may have changed a word's length, and then its parts are in proportion.
        starts, sizes = spans[read.owners, :1], np.diff(spans)[read.owners]
        offsets = starts + read.spans * sizes // lengths_of(words)[read.owners, None]
        found = [text[start:end] for start, end in offsets.tolist()]
        return WordVectors(found, offsets, read.vectors, read.readings)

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
        return Candidates(texts, self.encode(texts), self.fingerprint)

    @overload
    def most_similar(  # type: ignore[overload-overlap]
        self, query: str, topn: int = ..., *, candidates: Among = ...
    ) -> Neighbors: ...

    @overload
    def most_similar(
        self, query: np.ndarray, topn: int = ..., *, candidates: Among = ...
    ) -> Any: ...

    @overload
    def most_similar(
        self, query: Iterable[str], topn: int = ..., *, candidates: Among = ...
    ) -> list[Neighbors]: ...

    def most_similar(
        self,
        query: Texts | np.ndarray,
        topn: int = 10,
        *,
        candidates: Among = None,
    ) -> Any:
        """[(text, cosine), ...], nearest first; for several queries, a list of those.

        A query is a string or a vector. Among the model's own words, the query itself is left out.
        A query with no words has no neighbours.
        """
        if topn < 1:
            raise RoveError(f"topn is at least 1, but got {topn}.")
        vectors, texts, is_single = self._queries(query)
        own = normalize_words(texts, self.saved.rules) if candidates is None else []
        if not isinstance(candidates, Candidates):
            candidates = self._own_words if candidates is None else self.candidates(candidates)
        if candidates.fingerprint != self.fingerprint:
            raise RoveError(
                "These candidates were encoded by another model. Make them again with this "
                "model's candidates(texts)."
            )
        cosines, positions = candidates.nearest(vectors, topn + bool(own))
        results: list[Neighbors] = []
        for row, vector in enumerate(vectors):
            found = zip(positions[row].tolist(), cosines[row].tolist(), strict=True)
            pairs = [(candidates.texts[position], score) for position, score in found]
            others = [pair for pair in pairs if not own or pair[0] != own[row]]
            results.append(others[:topn] if vector.any() else [])
        return results[0] if is_single else results

    @property
    def module(self) -> "Rove":
        """A fresh copy of the Flax NNX network. After tuning it, see `with_module`."""
        with needs_extra("train", "The Flax module"):
            import jax

            from rove_jax.model.network import assemble

        weights = jax.tree.map(jax.numpy.array, (self.saved.params, self.saved.lexicon))
        return assemble(self.saved.config, len(self.saved.alphabet), *weights)

    def with_module(self, module: "Rove") -> "Embedder":
        """A model like this one, with the weights of `module`."""
        import jax

        from rove_jax.model.network import params_of

        params = jax.tree.map(np.array, params_of(module))
        return Embedder(dataclasses.replace(self.saved, params=params), self.backend)

    def prepare(
        self, texts: Texts, *, words: int | None = None, characters: int | None = None
    ) -> Batch:
        """The arrays that `module` takes, one row a text.

        Rows are padded to a power of two, or to exactly `words` and `characters` where those are
        given, so that a jitted step compiles once. A text that does not fit raises an error.
        """
        tokens = self._inference.pieces(tokenize(list(as_texts(texts)), self.saved.rules))
        spellings = spellings_of(tokens.words, self.saved.alphabet, self.saved.config)
        steps = words or round_up(tokens.counts.max(initial=0), 16)
        return text_rows(spellings, tokens.counts, steps, characters)

    def save(
        self, path: str | os.PathLike[str], *, half: bool = False, compact: bool = False
    ) -> None:
        """Writes a model folder.

        With `half`, a weight takes 16 bits. With `compact`, the large tables take 4 or 8, and there
        is no Orbax checkpoint.
        """
        write_model(self.saved, path, half, compact)

    @functools.cached_property
    def _own_words(self) -> Candidates:
        return self.candidates(self.words)

    def _encode(self, texts: list[str]) -> np.ndarray:
        tokens = tokenize(texts, self.saved.rules)
        self._check_language(tokens.words)
        return self._inference.text_vectors(tokens)

    def _encode_tokens(self, tokens: list[str]) -> WordVectors:
        """A token that holds several words gets the sum of their vectors."""
        if self.saved.index:
            words, counts = tokenize(tokens, self.saved.rules)
        else:
            whole = normalize_words(tokens, self.saved.rules)
            words, counts = list(filter(None, whole)), np.minimum(lengths_of(whole), 1)
        self._check_language(words)
        read = self._inference.read_words(Tokens(words, np.array([len(words)])))
        bounds = np.searchsorted(read.owners, bounds_of(counts))
        vectors = sum_runs(read.vectors, np.arange(len(read.vectors)), bounds)
        readings = [" ".join(read.readings[a:b]) for a, b in itertools.pairwise(bounds.tolist())]
        edges = bounds_of(lengths_of(tokens) + 1)
        return WordVectors(tokens, np.stack([edges[:-1], edges[1:] - 1], axis=1), vectors, readings)

    def _queries(self, query: Any) -> tuple[np.ndarray, list[str], bool]:
        """(queries, dim) vectors, their texts if they came as texts, and whether there was one."""
        items = list(query) if isinstance(query, Iterator) else query
        first = next(iter(items), None) if isinstance(items, list | tuple) else items
        dtype = getattr(first, "dtype", None)
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if not (
            is_numeric or (first is not items and isinstance(first, float | int | list | tuple))
        ):
            texts = list(as_texts(items))
            return self.encode(texts), texts, isinstance(query, str)
        vectors = np.asarray(items, np.float32)
        if vectors.shape[-1] != self.dim or vectors.ndim > 2 or not np.isfinite(vectors).all():
            raise RoveError(
                f"A query vector has {self.dim} finite numbers; got shape {vectors.shape}."
            )
        return np.atleast_2d(vectors), [], vectors.ndim == 1


def _with_progress(
    blocks: Iterator[np.ndarray], total: int | None, delay: float
) -> Iterator[np.ndarray]:
    from tqdm import tqdm

    with tqdm(total=total, unit=" texts", delay=delay) as bar:
        for block in blocks:
            bar.update(len(block))
            yield block


def load(name: str | os.PathLike[str] = "en", *, backend: str = "numpy") -> Embedder:
    """Loads a shipped model by its language's code, or the model or run folder at a path.

    `backend="jax"` runs it on an accelerator.
    """
    return Embedder(read_model(name), backend)
