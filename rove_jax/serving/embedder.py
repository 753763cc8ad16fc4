"""The object that `rove_jax.load` returns."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, overload

import numpy as np

from rove_jax.errors import RoveError, needs_extra
from rove_jax.forward.network import Batch
from rove_jax.serving.backend import backend_class
from rove_jax.serving.inference import Inference, sum_runs
from rove_jax.serving.language_check import LanguageCheck
from rove_jax.serving.matching import DUPLICATES, MEANING
from rove_jax.serving.model_folder import read_model, write_model
from rove_jax.serving.neighbors import best_products, cosine, unit
from rove_jax.serving.packing import round_up, spellings_of, text_rows
from rove_jax.serving.progress import progress_bar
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
    from rove_jax.serving.matching.candidates import Candidates
    from rove_jax.serving.matching.matcher import Matcher, Matches

Texts = str | Iterable[str]
Neighbors = list[tuple[str, float]]
Among: TypeAlias = "Candidates | Iterable[str] | None"

# A larger chunk shares more of the search for new words, and takes more memory.
_CHUNK_CHARACTERS = 700_000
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
        return self._as_written(itertools.islice(filter(is_plain_word, words), _NEIGHBOR_WORDS))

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
        if isinstance(texts, str):
            blocks = _counted(blocks, True, None) if progress else blocks
        else:
            blocks = _counted(blocks, progress, len(texts) if isinstance(texts, Sized) else None)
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
        return WordVectors(found, offsets, read.vectors, self._as_written(read.readings))

    def similarity(self, first: Texts, second: Texts) -> Any:
        """The cosine of two texts. Lists give (texts,) cosines, pair by pair or one to many."""
        left, right = self.encode(first), self.encode(second)
        if left.ndim == right.ndim == 2 and len(left) != len(right):
            raise RoveError(
                f"Lists are compared pair by pair, but got {len(left)} and {len(right)}."
            )
        cosines = cosine(left, right)
        return cosines if cosines.ndim else float(cosines)

    def candidates(self, texts: Texts, *, progress: bool | None = None) -> "Candidates":
        """Indexes texts once, for any number of calls to `match` or `most_similar`."""
        return self._matcher(progress).candidates(texts)

    def load_candidates(self, path: str | os.PathLike[str]) -> "Candidates":
        """Reads what `candidates(texts).save(path)` wrote with this model."""
        from rove_jax.serving.matching.candidates_file import read_candidates

        return read_candidates(path, self.fingerprint)

    def match(
        self,
        queries: Texts,
        candidates: "Candidates | Texts",
        topn: int = 1,
        *,
        threshold: float = 0,
        meaning: float = MEANING,
        progress: bool | None = None,
    ) -> "Matches":
        """The (queries, topn) positions and scores of each query's best candidates.

        A score runs from 0 to 1. `meaning` is the share of it that comes from the texts' vectors,
        and the rest comes from spelling. Where a score would be under `threshold`, or a text has
        no words, or the candidates run out, the position is -1 and the score 0.
        """
        _check_settings(topn, threshold=threshold, meaning=meaning)
        matcher, queries = self._matcher(progress), list(as_texts(queries))
        return matcher.match(queries, matcher.candidates(candidates), topn, threshold, meaning)

    def deduplicate(
        self,
        texts: "Candidates | Texts",
        *,
        threshold: float = DUPLICATES,
        meaning: float = MEANING,
        progress: bool | None = None,
    ) -> np.ndarray:
        """(texts,) group numbers, counted from 0 in order of first appearance.

        Texts share a group only if each is like each of the others, by a score of `threshold` or
        more, or like a form that is five times commoner. A text with no words is a group of its
        own.
        """
        from rove_jax.serving.matching.duplicates import group_duplicates

        _check_settings(threshold=threshold, meaning=meaning)
        among = self._matcher(progress).candidates(texts)
        return group_duplicates(among, threshold, meaning, progress)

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
        """[(text, score), ...], nearest first; for several queries, a list of those.

        A query is a string or a vector. For a string among `candidates` the score is that of
        `match`, and otherwise a cosine. Among the model's own words, the query itself is left out.
        A query with no words has no neighbours.
        """
        _check_settings(topn)
        queries, is_single = self._queries(query)
        if candidates is None:
            results = self._nearest_words(queries, topn)
        else:
            results = self._matcher(None).neighbors(queries, candidates, topn)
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
    def _own_words(self) -> tuple[list[str], np.ndarray]:
        words = self.words
        return words, self.encode(words, normalize=True)

    def _nearest_words(self, queries: list[str] | np.ndarray, topn: int) -> list[Neighbors]:
        if isinstance(queries, list):
            vectors, normal = self.encode(queries), normalize_words(queries, self.saved.rules)
            own = list(zip(normal, map(str.lower, queries), strict=True))
        else:
            vectors, own = queries, [("", "")] * len(queries)
        words, units = self._own_words
        cosines, positions = best_products(unit(vectors), units, topn + 2)
        results: list[Neighbors] = []
        for row, vector in enumerate(vectors):
            found = zip(positions[row].tolist(), cosines[row].clip(-1, 1).tolist(), strict=True)
            others = [(words[at], score) for at, score in found if words[at] not in own[row]]
            results.append(others[:topn] if vector.any() else [])
        return results

    def _matcher(self, progress: bool | None) -> "Matcher":
        from rove_jax.serving.matching.matcher import Matcher

        encode = functools.partial(self.encode_stream, normalize=True, progress=False)
        return Matcher(self.saved, encode, progress)

    def _as_written(self, entries: Iterable[str]) -> list[str]:
        return [self.saved.written.get(entry, entry) for entry in entries]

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
        written = self._as_written(read.readings)
        readings = [" ".join(written[a:b]) for a, b in itertools.pairwise(bounds.tolist())]
        edges = bounds_of(lengths_of(tokens) + 1)
        return WordVectors(tokens, np.stack([edges[:-1], edges[1:] - 1], axis=1), vectors, readings)

    def _queries(self, query: Any) -> tuple[list[str] | np.ndarray, bool]:
        """The texts or the (queries, dim) vectors, and whether there was only one."""
        items = list(query) if isinstance(query, Iterator) else query
        first = next(iter(items), None) if isinstance(items, list | tuple) else items
        dtype = getattr(first, "dtype", None)
        is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if not (
            is_numeric or (first is not items and isinstance(first, float | int | list | tuple))
        ):
            return list(as_texts(items)), isinstance(query, str)
        vectors = np.asarray(items, np.float32)
        if vectors.shape[-1] != self.dim or vectors.ndim > 2 or not np.isfinite(vectors).all():
            raise RoveError(
                f"A query vector has {self.dim} finite numbers; got shape {vectors.shape}."
            )
        return np.atleast_2d(vectors), vectors.ndim == 1


def _check_settings(topn: int = 1, **shares: float) -> None:
    if topn < 1:
        raise RoveError(f"topn is at least 1, but got {topn}.")
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise RoveError(f"{name} lies between 0 and 1, but got {share}; write 80% as 0.8.")


def _counted(
    blocks: Iterator[np.ndarray], progress: bool | None, total: int | None
) -> Iterator[np.ndarray]:
    with progress_bar(progress, total) as advance:
        for block in blocks:
            advance(len(block))
            yield block


def load(name: str | os.PathLike[str] = "en", *, backend: str = "numpy") -> Embedder:
    """Loads a shipped model by its language's code, or the model or run folder at a path.

    `backend="jax"` runs it on an accelerator.
    """
    return Embedder(read_model(name), backend)
