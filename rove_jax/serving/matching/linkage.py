"""Groups in which each member is like each other, so that no chain joins unlike ones."""

import itertools
from collections.abc import Callable

import numpy as np

_WITNESSES = 16  # A larger group vouches by its first members, so that time stays near linear.


def complete_linkage(
    links: np.ndarray,
    is_crowded: np.ndarray,
    are_alike: Callable[[np.ndarray, np.ndarray], bool],
) -> np.ndarray:
    """(items,) group labels, from (links, 2) pairs of items that are alike, the best first.

    Two items with no link are unlike, unless both are crowded: (items,) says whose links were too
    many to list. Then `are_alike` is asked whether all of some (pairs,) are.
    """
    linked = set(map(tuple, np.sort(links).tolist()))
    crowded = set(np.flatnonzero(is_crowded).tolist())
    labels, members = list(range(len(is_crowded))), dict[int, list[int]]()
    refused: set[tuple[int, int]] = set()

    def may_join(newcomers: list[int], group: list[int]) -> bool:
        unknown = []
        for pair in itertools.product(newcomers, group[:_WITNESSES]):
            if (min(pair), max(pair)) not in linked:
                if not crowded.issuperset(pair):
                    return False
                unknown.append(pair)
        return not unknown or are_alike(*np.array(unknown).T)

    for first, second in links.tolist():
        one, other = sorted((labels[first], labels[second]))
        if one == other or (one, other) in refused:
            continue
        small, large = sorted((members.get(x, [x]) for x in (other, one)), key=len)
        if not may_join(small, large):
            refused.add((one, other))
            continue
        members.pop(small[0], None)
        members[large[0]] = large
        large += small
        for item in small:
            labels[item] = large[0]
    return np.array(labels)
