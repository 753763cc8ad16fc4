"""Laying words and texts out in the fixed-shape arrays that the network takes."""

from collections.abc import Iterator, Sequence

import numpy as np

from rove_jax.errors import RoveError
from rove_jax.model.bme import Spellings
from rove_jax.model.network import Batch
from rove_jax.text.alphabet import character_ids
from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes
from rove_jax.text.tokenize import Tokens

PASSAGE_WORDS = 256
"""The reach of context. A longer text is read as consecutive passages of this many words."""

_FEW_WORDS, _MANY_WORDS = 32, 1024
_CHARACTERS_A_WORD = 10


def round_up(size: int, least: int, factor: int = 2) -> int:
    """The first of least, least * factor, ... that holds `size`: few shapes, few compilations."""
    while least < size:
        least *= factor
    return least


def spell(words: Sequence[str], alphabet: str) -> tuple[np.ndarray, np.ndarray]:
    """The (characters,) ids of words end to end, and their (words,) lengths."""
    return character_ids(alphabet)(to_codes("".join(words))), lengths_of(words)


def fill_rows(values: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """(rows, width, ...) holding the next counts[row] of (items, ...) values, then zeros."""
    rows = np.zeros((len(counts) * width, *values.shape[1:]), values.dtype)
    rows[ranges(np.arange(len(counts)) * width, counts)] = values
    return rows.reshape(len(counts), width, *values.shape[1:])


def word_blocks(characters: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[Spellings, slice]]:
    """Spelt words in one-row blocks, each with the slice of the words that it holds."""
    size = _FEW_WORDS if len(lengths) <= PASSAGE_WORDS else _MANY_WORDS
    bounds, start = bounds_of(lengths), 0
    while start < len(lengths):
        room = round_up(lengths[start], size * _CHARACTERS_A_WORD, factor=4)
        end = min(start + size, int(np.searchsorted(bounds, bounds[start] + room, "right")) - 1)
        block = np.zeros((1, room), np.int32), np.zeros((1, size), np.int32)
        block[0][0, : bounds[end] - bounds[start]] = characters[bounds[start] : bounds[end]]
        block[1][0, : end - start] = lengths[start:end]
        yield Spellings(*block), slice(start, end)
        start = end


def pack_passages(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Packs texts of (texts,) word counts into rows of `PASSAGE_WORDS`, keeping their order.

    Returns each word's (words,) position in the flattened rows, and its passage's number.
    """
    starts, sizes, position = [], [], 0
    for count in counts.tolist():
        while count:
            size = min(count, PASSAGE_WORDS)
            if size > -position % PASSAGE_WORDS:
                position += -position % PASSAGE_WORDS
            starts.append(position)
            sizes.append(size)
            position, count = position + size, count - size
    lengths = np.array(sizes, int)
    numbers = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), lengths)
    return ranges(np.array(starts, int), lengths), numbers


def text_rows(tokens: Tokens, alphabet: str, steps: int, characters: int | None) -> Batch:
    """One row for each text, padded to `steps` words and to `characters` characters."""
    ids, lengths = spell(tokens.words, alphabet)
    sizes = np.diff(bounds_of(lengths)[bounds_of(tokens.counts)])
    characters = characters or round_up(sizes.max(initial=0), steps * _CHARACTERS_A_WORD)
    for name, needed, room in [("words", tokens.counts, steps), ("characters", sizes, characters)]:
        if needed.max(initial=0) > room:
            raise RoveError(
                f"The text at position {needed.argmax()} needs {name}={needed.max()}, not {room}."
            )
    passage = 1 + ranges(np.zeros_like(tokens.counts), tokens.counts) // PASSAGE_WORDS
    return Batch(
        Spellings(
            fill_rows(ids, sizes, characters),
            fill_rows(lengths.astype(np.int32), tokens.counts, steps),
        ),
        fill_rows(passage.astype(np.int32), tokens.counts, steps),
    )
