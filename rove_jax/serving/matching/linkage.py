"""Groups in which each member is like each other, so that no chain joins unlike ones."""

import itertools
from collections.abc import Callable

import numpy as np

_WITNESSES = 16  # A larger group vouches by its first members, so that time stays near linear.
_USUAL = 5  # An item this many times commoner than a newcomer is the usual form, and vouches alone.


def complete_linkage(
    links: np.ndarray,
    copies: np.ndarray,
    is_crowded: np.ndarray,
    are_alike: Callable[[np.ndarray, np.ndarray], bool],
) -> np.ndarray:
    """(items,) group labels, from (links, 2) pairs of items that are alike, the best first.

    `copies` (items,) counts how often each occurs. Two items with no link are unlike, unless both
    are crowded: (items,) says whose links were too many to list. Then `are_alike` is asked
    whether all of some (pairs,) are.
    """
    linked = set(map(tuple, np.sort(links).tolist()))
    crowded = set(np.flatnonzero(is_crowded).tolist())
    labels, members = list(range(len(is_crowded))), dict[int, list[int]]()
    counts: list[int] = copies.tolist()
    refused: set[tuple[int, int]] = set()

    def may_join(newcomers: list[int], group: list[int]) -> bool:
        is_usual = counts[group[0]] >= _USUAL * counts[newcomers[0]]
        unknown = []
        for pair in itertools.product(newcomers, group[: 1 if is_usual else _WITNESSES]):
            if (min(pair), max(pair)) not in linked:
                if not crowded.issuperset(pair):
                    return False
                unknown.append(pair)
        return not unknown or are_alike(*np.array(unknown).T)

    for first, second in links.tolist():
        one, other = sorted((labels[first], labels[second]))
        if one == other or (one, other) in refused:
            continue
        # A group's first member is its commonest, and gives it its label.
        groups = (members.get(label, [label]) for label in (other, one))
        small, large = sorted(groups, key=lambda group: (counts[group[0]], len(group)))
        if not may_join(small, large):
            refused.add((one, other))
            continue
        members.pop(small[0], None)
        members[large[0]] = large
        large += small
        for item in small:
            labels[item] = large[0]
    return np.array(labels)
