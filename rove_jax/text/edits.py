"""Replacing parts of a text, and finding the way back to positions in the original."""

from collections.abc import Sequence

import numpy as np

# A start, an end and what replaces the characters between. Lists are sorted and do not overlap.
Edit = tuple[int, int, str]


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def spans_before(edits: Sequence[Edit], spans: np.ndarray) -> np.ndarray:
    """Turns (words, 2) spans of an edited text into spans of the text before the edits.

    >>> spans_before([(0, 3, ""), (6, 14, "é")], np.array([[0, 4]])).tolist()  # <b>caf&eacute;
    [[3, 14]]
    """
    if not edits:
        return spans
    starts, ends, sizes = np.array([(0, 0, 0), *((s, e, len(new)) for s, e, new in edits)]).T
    new_ends = ends + np.cumsum(sizes - (ends - starts))
    characters = spans - [0, 1]
    edit = np.searchsorted(new_ends - sizes, characters, "right") - 1
    beyond = characters - new_ends[edit]
    whole_edit = np.where([True, False], starts[edit], ends[edit])
    return np.where(beyond < 0, whole_edit, ends[edit] + beyond + [0, 1])
