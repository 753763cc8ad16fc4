"""A corpus, tokenised once into files that training reads a block at a time."""

import collections
import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rove_jax.config import DataConfig
from rove_jax.errors import RoveError
from rove_jax.io.cache import cache_key, cached
from rove_jax.io.checksums import checksum
from rove_jax.text.batching import chunks
from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes, to_text
from rove_jax.text.rules import TextRules, text_rules
from rove_jax.text.tokenize import number_words, tokenize
from rove_jax.training.data.inputs import Source, find_sources

BLOCK_WORDS = 64
"""The corpus is read in blocks of this many words, which may span lines."""

_VERSION = 1  # Raise it when the files below change.
_STARTS_LINE = np.uint32(1 << 31)
_TOKEN_BYTES = 4
_MOST_HELD_OUT = 128  # blocks


class Vocabulary:
    """Distinct words as one array of codes. A word's number is its place."""

    def __init__(self, codes: np.ndarray, lengths: np.ndarray, counts: np.ndarray) -> None:
        self.codes, self.lengths, self.counts = codes, lengths, counts
        self._bounds = bounds_of(lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def spell(self, numbers: np.ndarray, limit: float = math.inf) -> tuple[np.ndarray, np.ndarray]:
        """The codes of words end to end, each cut to `limit`, and their (words,) lengths."""
        lengths = np.minimum(self.lengths[numbers], limit).astype(np.int64)
        return self.codes[ranges(self._bounds[numbers], lengths)], lengths

    def words(self, numbers: np.ndarray) -> list[str]:
        codes, lengths = self.spell(numbers)
        text = to_text(codes)
        return [text[start:end] for start, end in itertools.pairwise(bounds_of(lengths).tolist())]

    def commonest(self, limit: int, min_count: int = 1) -> np.ndarray:
        """Word numbers by falling count."""
        ranked = np.argsort(-self.counts, kind="stable")[:limit]
        return ranked[: np.count_nonzero(self.counts >= min_count)]

    def character_counts(self) -> dict[str, int]:
        numbers = self.commonest(200_000)
        codes, lengths = self.spell(numbers, limit=50)
        totals = np.bincount(codes, np.repeat(self.counts[numbers], lengths))
        return {chr(code): int(totals[code]) for code in np.flatnonzero(totals)}


class Corpus:
    """The folder that `write_corpus` filled. Blocks are read in a fixed, well-mixed order."""

    def __init__(self, folder: Path, sources: list[Source]) -> None:
        self.sources, self.files = sources, [file for source in sources for file in source.files]
        self._folder = folder
        self.fingerprint: str = json.loads((folder / "corpus.json").read_text())["fingerprint"]
        # Not mapped: every page that was ever touched would count as the process's memory.
        self._tokens = folder / "tokens"
        self._length = self._tokens.stat().st_size // _TOKEN_BYTES
        self._opening = np.resize(np.fromfile(self._tokens, np.uint32, BLOCK_WORDS), BLOCK_WORDS)
        self.vocabulary = Vocabulary(
            np.asarray(np.memmap(folder / "codes", np.int32, "r")),
            np.fromfile(folder / "lengths", np.int64),
            np.fromfile(folder / "counts", np.int64),
        )
        self._blocks = -(-len(self) // BLOCK_WORDS)
        self.held_out = min(self._blocks // 100, _MOST_HELD_OUT)
        # Steps of the golden ratio visit every block once, with no table of the order in memory.
        steps = itertools.count(round(self._blocks * 0.618034))
        self._stride = next(step for step in steps if math.gcd(step, self._blocks) == 1)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the same files, and does without the sources."""
        return Corpus, (self._folder, [])

    def __len__(self) -> int:
        return self._length

    def training_blocks(self, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(count, BLOCK_WORDS) word numbers and starts of lines, from an endless sequence."""
        size = self._blocks - self.held_out
        return self._read([self.held_out + place % size for place in range(first, first + count)])

    def held_out_blocks(self) -> tuple[np.ndarray, np.ndarray]:
        return self._read(list(range(self.held_out)))

    def lines(self) -> Iterator[list[str]]:
        """The words of each line, in order."""
        words = np.array(self.vocabulary.words(np.arange(len(self.vocabulary))), object)
        for start in range(0, len(self), 1 << 20):
            tokens = np.fromfile(self._tokens, np.uint32, 1 << 20, offset=start * _TOKEN_BYTES)
            edges = [0, *np.flatnonzero(tokens >= _STARTS_LINE).tolist(), len(tokens)]
            spelt = words[tokens & ~_STARTS_LINE].tolist()
            yield from (spelt[a:b] for a, b in itertools.pairwise(edges) if a < b)

    def _read(self, places: list[int]) -> tuple[np.ndarray, np.ndarray]:
        tokens = np.empty((len(places), BLOCK_WORDS), np.uint32)
        with self._tokens.open("rb", buffering=0) as file:
            for place, block in zip(places, tokens, strict=True):
                file.seek(place * self._stride % self._blocks * block.nbytes)
                count = file.readinto(block.data) // _TOKEN_BYTES
                if count < BLOCK_WORDS:  # The last block goes on from the corpus's start.
                    block[count:] = self._opening[: BLOCK_WORDS - count]
        starts = tokens >= _STARTS_LINE
        starts[:, 0] = True
        return (tokens & ~_STARTS_LINE).astype(np.int32), starts


def write_corpus(lines: Iterable[str], rules: TextRules, folder: Path, name: str) -> None:
    """Tokenises into `folder`. Memory follows the number of distinct words, not of words."""
    numbers: collections.defaultdict[str, int] = collections.defaultdict(itertools.count().__next__)
    counts, digest = np.zeros(1 << 16, np.int64), hashlib.sha256()
    with (
        (folder / "tokens").open("wb") as tokens_file,
        (folder / "codes").open("wb") as codes_file,
        (folder / "lengths").open("wb") as lengths_file,
        tqdm(desc="Tokenising", unit=" words", unit_scale=True, delay=1, disable=None) as bar,
    ):
        for chunk in chunks(lines, 500_000):
            words, sizes = tokenize(chunk, rules)
            new, index = number_words(words, numbers)
            if len(numbers) > len(counts):
                counts = np.pad(counts, (0, len(numbers)))
            np.add.at(counts, index, 1)
            tokens = index.astype(np.uint32)
            firsts = bounds_of(sizes)[:-1]
            firsts = firsts[sizes > 0]
            tokens[firsts] |= _STARTS_LINE
            tokens_file.write(tokens.tobytes())
            codes_file.write(to_codes("".join(new)).tobytes())
            lengths_file.write(lengths_of(new).tobytes())
            digest.update(tokens.tobytes())
            bar.update(len(words))
    if len(numbers) < 2:
        raise RoveError(f"The corpus {name} is empty: it needs at least two different words.")
    (folder / "counts").write_bytes(counts[: len(numbers)].tobytes())
    for part in ("codes", "lengths"):
        digest.update(checksum(folder / part).encode())
    (folder / "corpus.json").write_text(json.dumps({"fingerprint": digest.hexdigest()}))


def load_corpus(data: DataConfig, language: str, rules: TextRules | None = None) -> Corpus:
    """The corpus from the cache, which is keyed by the files' content and how they are read."""
    rules = rules or text_rules(language)
    sources = find_sources(data, language)
    contents = [(source.reader, [file["sha256"] for file in source.files]) for source in sources]
    key = cache_key(_VERSION, rules, data.column, data.encoding, contents)

    def build(folder: Path) -> None:
        lines = (line for source in sources for line in source.lines())
        write_corpus(lines, rules, folder, ", ".join(data.corpus))

    return Corpus(cached("corpora", key, build), sources)
