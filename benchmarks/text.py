"""Real English to time on: the corpus if ROVE_DATA_DIR has it, otherwise Python's docstrings."""

import functools
import itertools
import random
import re
from collections.abc import Iterator

from rove_jax import add_noise
from rove_jax.datasets import corpora
from rove_jax.datasets.sources import data_folder


@functools.cache
def paragraphs() -> list[str]:
    folder = data_folder()
    files = sorted(folder.glob(corpora.CORPORA["english"].prepared)) if folder else []
    if not files:
        print("  (no English corpus in ROVE_DATA_DIR: Python's docstrings, repeated, stand in)")
        files = corpora.corpus_files(corpora.PYTHON_DOCS)
    return [line for file in files for line in corpora.corpus_lines(file)]


@functools.cache
def _distinct_sentences() -> list[str]:
    pieces = (piece for line in paragraphs() for piece in re.split(r"(?<=[a-z][.?!]) ", line))
    distinct = sorted({piece for piece in pieces if 30 <= len(piece) <= 300})
    random.Random(0).shuffle(distinct)
    return distinct


def sentences(count: int) -> list[str]:
    """Shuffled sentences, all distinct until the corpus runs out."""
    return list(itertools.islice(itertools.cycle(_distinct_sentences()), count))


def _endless() -> Iterator[str]:
    yield from _distinct_sentences()
    print(f"  (all {len(_distinct_sentences()):,} sentences are used: from here on they repeat)")
    yield from itertools.cycle(_distinct_sentences())


_supply, _seeds = _endless(), itertools.count()


def unseen(count: int, level: float = 0, kind: str = "edit") -> list[str]:
    """Sentences that no earlier call gave, with noise of a new seed."""
    return add_noise(list(itertools.islice(_supply, count)), level, kind=kind, seed=next(_seeds))
