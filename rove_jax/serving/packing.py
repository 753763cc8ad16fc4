"""Laying words and texts out in the arrays that the network takes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.config import ModelConfig
from rove_jax.errors import RoveError
from rove_jax.forward.network import Batch
from rove_jax.forward.spelling import Spellings
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes

PASSAGE_WORDS = 256
"""The reach of context. A longer text is read as consecutive passages of this many words."""

CHARACTERS_A_WORD = 10
"""The room that arrays of a fixed shape leave."""


class Block(NamedTuple):
    """Passages of about one length, side by side."""

    passages: np.ndarray  # (rows,) their numbers
    positions: np.ndarray  # (steps, rows) in the flat list of words; arbitrary at padding
    is_word: np.ndarray  # bool (steps, rows)


def round_up(size: int, least: int, factor: int = 2) -> int:
    """The first of least, least * factor, ... that holds `size`: few shapes, few compilations."""
    while least < size:
        least *= factor
    return least


def spellings_of(words: Sequence[str], alphabet: str, config: ModelConfig) -> Spellings:
    """One flat list, with no padding. A lexicon reads only the two ends of a very long word."""
    lengths, ends = lengths_of(words), config.reading.word_ends
    if config.lexicon and lengths.max(initial=0) > 2 * ends:
        words = [w[:ends] + w[ends:][-ends:] for w in words]
        lengths = lengths_of(words)
    return Spellings(character_ids(alphabet)(to_codes("".join(words))), lengths.astype(np.int32))


def fill_rows(values: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """(rows, width, ...) holding the next counts[row] of (items, ...) values, then zeros."""
    rows = np.zeros((len(counts) * width, *values.shape[1:]), values.dtype)
    rows[ranges(np.arange(len(counts)) * width, counts)] = values
    return rows.reshape(len(counts), width, *values.shape[1:])


def passage_lengths(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (passages,) lengths for texts of (texts,) word counts, and how many each text has."""
    passages = -(-counts // PASSAGE_WORDS)
    if passages.max(initial=0) <= 1:
        return counts[counts > 0], passages
    before = ranges(np.zeros_like(passages), passages) * PASSAGE_WORDS
    return np.minimum(counts.repeat(passages) - before, PASSAGE_WORDS), passages


def blocks(lengths: np.ndarray, rows_for: Callable[[int], int]) -> Iterator[Block]:
    """Passages of (passages,) lengths, longest first. `rows_for(steps)` is the size of a block."""
    order, starts, done = (-lengths).argsort(kind="stable"), bounds_of(lengths), 0
    while done < len(order):
        steps = np.arange(lengths[order[done]])[:, None]
        chosen = order[done : done + rows_for(len(steps))]
        is_word = steps < lengths[chosen]
        yield Block(chosen, (starts[chosen] + steps) * is_word, is_word)
        done += len(chosen)


def text_rows(
    spellings: Spellings, counts: np.ndarray, steps: int, characters: int | None
) -> Batch:
    """One row for each text of (texts,) `counts`, padded to `steps` words and to `characters`."""
    sizes = np.diff(bounds_of(spellings.lengths)[bounds_of(counts)])
    characters = characters or round_up(sizes.max(initial=0), steps * CHARACTERS_A_WORD)
    for name, needed, room in [("words", counts, steps), ("characters", sizes, characters)]:
        if needed.max(initial=0) > room:
            raise RoveError(
                f"The text at position {needed.argmax()} needs {name}={needed.max()}, not {room}."
            )
    passage = 1 + ranges(np.zeros_like(counts), counts) // PASSAGE_WORDS
    return Batch(
        Spellings(
            fill_rows(spellings.characters, sizes, characters),
            fill_rows(spellings.lengths, counts, steps),
        ),
        fill_rows(passage.astype(np.int32), counts, steps),
    )
