"""Finding a corpus's own typos by their counts, so that they do not become a model's new words."""

import collections
from collections.abc import Callable, Iterator

import numpy as np

from rove_jax.training.data.entries import Entries

# The most that one typo has of its word's frequency, by length. Long words are misspelt the most,
# and a name is seldom one edit from a long word.
_SHARES = {4: 0.01, 5: 0.02, 6: 0.07, 7: 0.2, 8: 0.3}
_ENDING_SHARE = 0.02  # A change of the last letter is as often a form of the word.
_LOST_SPACE_SHARE = 0.005


def are_slips(entries: Entries, written: Callable[[str], str]) -> np.ndarray:
    """bool (words,): whether each is one edit or one lost space from far commoner words.

    A word that is `written` with a capital is no slip for one without: Billiton is not billion.

    >>> words = {"receive": 200, "left": 200, "it": 900, "lyft": 30, "recieve": 30, "leftit": 1}
    >>> are_slips(Entries(list(words), np.array(list(words.values()))), str).tolist()
    [False, False, False, False, True, True]
    """
    frequency = dict(zip(entries.words, entries.frequencies.tolist(), strict=True))
    names = {word for word in frequency if not written(word).islower()}
    # Two words are about one edit apart if dropping at most a letter from each makes them equal.
    by_remainder = collections.defaultdict(list)
    for word in frequency:
        for remainder in _remainders(word):
            by_remainder[remainder].append(word)

    def most_as_a_slip(word: str) -> Iterator[float]:
        share = _SHARES[min(max(len(word), min(_SHARES)), max(_SHARES))]
        others = {other for rest in _remainders(word) for other in by_remainder[rest]}
        for other in others & names if word in names else others:
            is_form = word[:-1] in (other, other[:-1]) or word == other[:-1]
            yield frequency[other] * (min(share, _ENDING_SHARE) if is_form else share)
        for at in range(1, len(word)) if word not in names else ():
            yield _LOST_SPACE_SHARE * min(frequency.get(word[:at], 0), frequency.get(word[at:], 0))

    return np.array([x <= max(most_as_a_slip(word)) for word, x in frequency.items()])


def _remainders(word: str) -> set[str]:
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}
