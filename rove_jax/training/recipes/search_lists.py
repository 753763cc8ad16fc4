"""The lists that let a word search a small part of the lexicon.

Each centroid of misspellings' codes lists the words that those misspellings came from. That finds
far more than listing the words nearest to the centroid would.
"""

import numpy as np
import scipy.sparse

from rove_jax.config import Config
from rove_jax.forward.lexicon import GRID, PLACEHOLDERS, on_grid, unit
from rove_jax.forward.operations import NUMPY, Params
from rove_jax.forward.spelling import spell
from rove_jax.training.recipes.spelling import LoneWords

_MEMBERS = 640
_ENTRIES_A_LIST = 160
_ROUNDS = 12  # of one misspelling for each word, and as many again drawn by frequency
_K_MEANS_STEPS = 8
_WORDS_AT_ONCE = 16_384


def search_lists(
    words: list[str], log_frequency: np.ndarray, alphabet: str, params: Params, config: Config
) -> tuple[np.ndarray, np.ndarray]:
    """(lists, width) centroids and (lists, some) sorted members. `words` has no placeholders."""
    first = len(PLACEHOLDERS)
    if len(words) <= 2 * _MEMBERS:
        centroids = np.zeros((1, config.model.input_width), np.float32)
        return centroids, first + np.arange(len(words), dtype=np.int32)[None]
    lone, rng = LoneWords(words, alphabet, config), np.random.default_rng(config.seed)
    weights = np.exp(log_frequency.astype(np.float64) / 2)
    weights /= weights.sum()

    def codes(numbers: np.ndarray, noisy: bool) -> np.ndarray:
        parts = np.split(numbers, range(_WORDS_AT_ONCE, len(numbers), _WORDS_AT_ONCE))
        spelt = (
            spell(NUMPY, params, config.model, len(alphabet), lone.draw(part, rng)[noisy])
            for part in parts
        )
        return np.concatenate([on_grid(NUMPY, unit(NUMPY, part.hidden)) for part in spelt])

    everyone = np.arange(len(words))
    common = rng.choice(everyone, (_ROUNDS, len(words)), p=weights)
    sample = codes(np.concatenate([everyone, common[0]]), noisy=True)
    centroids = _k_means(sample, len(words) // _ENTRIES_A_LIST, rng)

    # A vote is worth more for a common word, which is drawn more often too.
    worth = weights / (1 / len(words) + weights)
    votes = scipy.sparse.csr_array((len(centroids), len(words)))
    for numbers in [*[everyone] * _ROUNDS, *common]:
        lists = _nearest(codes(numbers, noisy=True), centroids, 2)
        parts = np.outer(worth[numbers], [1, 0.3]).ravel(), (lists.ravel(), numbers.repeat(2))
        votes += scipy.sparse.csr_array(parts, votes.shape)
    keys = codes(everyone, noisy=False)
    homes = _nearest(keys, centroids, 1)[:, 0]
    members = []
    for number, centroid in enumerate(centroids):
        nearness = keys @ centroid / GRID**2
        scores = votes[[number]].toarray()[0] + 0.1 * nearness + 2 * (homes == number)
        members.append(np.sort(scores.argpartition(-_MEMBERS)[-_MEMBERS:]))
    return centroids, first + np.array(members, np.int32)


def _nearest(codes: np.ndarray, centroids: np.ndarray, count: int) -> np.ndarray:
    parts = np.split(codes, range(1024, len(codes), 1024))
    return np.concatenate([NUMPY.top(part @ centroids.T, count)[1] for part in parts])


def _k_means(codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """On the grid, so that every host finds the same centroids."""
    centroids = codes[rng.choice(len(codes), count, replace=False)]
    for _ in range(_K_MEANS_STEPS):
        places = _nearest(codes, centroids, 1)[:, 0], np.arange(len(codes))
        sums = (
            scipy.sparse.csr_array((np.ones(len(codes), np.float32), places), (count, len(codes)))
            @ codes
        )
        centroids = on_grid(NUMPY, unit(NUMPY, sums + centroids))
    return centroids
