"""The vector that the network should give each clean word: its meaning plus its spelling."""

import dataclasses
import itertools
import math

import numpy as np

from rove_jax.config import Config
from rove_jax.errors import RoveError
from rove_jax.io.vectors import read_vectors
from rove_jax.serving.inference import Inference
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import SavedModel
from rove_jax.text.batching import chunks
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import Tokens, tokenize
from rove_jax.training.data.corpus import Vocabulary

# A word's own skip-gram vector is trusted by half once the word has occurred this often.
_HALF_TRUST = 10
_LONGEST = 2  # times the usual length; longer words count as this long
_WHITENING = 0.35  # 0 would keep each axis's variance, and 0.5 make them all equal.


@dataclasses.dataclass(frozen=True)
class Targets:
    """Exists only during training: the saved model has no table of words."""

    vocabulary: Vocabulary  # the corpus's, then any words that only a teacher knows
    numbers: np.ndarray  # (words,) vocabulary numbers of the words that have a target
    vectors: np.ndarray  # float32 (words, dim)


def read_teacher(config: Config) -> tuple[list[str], np.ndarray]:
    """The teacher's first words that are one token each, and their (words, width) vectors."""
    found: dict[str, np.ndarray] = {}
    entries = read_vectors(config.targets.teacher)
    while len(found) < config.targets.max_words and (
        chunk := list(itertools.islice(entries, 10_000))
    ):
        tokens = tokenize([word for word, _ in chunk], text_rules(config.language)).by_text()
        for pieces, (_, vector) in zip(tokens, chunk, strict=True):
            if len(pieces) == 1 and len(found) < config.targets.max_words:
                found.setdefault(pieces[0], vector)
    if len(found) < 2:
        raise RoveError(f"The teacher {config.targets.teacher} has fewer than two usable words.")
    return list(found), np.stack(list(found.values()))


def numbered(
    vocabulary: Vocabulary, words: list[str], counts: np.ndarray
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary with any missing `words` added, and the number of each of them in it."""
    numbers = dict.fromkeys(words, -1)
    for start in range(0, len(vocabulary), 100_000):
        known = vocabulary.words(np.arange(start, min(start + 100_000, len(vocabulary))))
        numbers.update((word, n) for n, word in enumerate(known, start) if word in numbers)
    result = np.array(list(numbers.values()), np.int64)
    missing = np.flatnonzero(result < 0)
    result[missing] = len(vocabulary) + np.arange(len(missing))
    return vocabulary.extended([words[i] for i in missing], counts[missing]), result


def _meaning_vectors(vectors: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """(words, at most width) unit vectors: centred, on principal axes, partly whitened."""
    weights = (counts**0.6 / np.sum(counts**0.6)).astype(np.float32)
    vectors = unit(vectors)
    vectors -= weights @ vectors
    variances, axes = np.linalg.eigh((vectors.T * weights) @ vectors)
    # The faint axes of a small corpus are noise. Hence the floor, and less whitening of few words.
    strength = _WHITENING * min(1, len(vectors) / (10 * vectors.shape[1]))
    scales = np.maximum(variances, 0.05 * variances.max() + 1e-12) ** -strength
    return unit(vectors @ (axes * scales)[:, ::-1][:, :width])


def _trust(counts: np.ndarray) -> np.ndarray:
    return (counts / (counts + _HALF_TRUST)).astype(np.float32)[:, None]


def _importance(counts: np.ndarray, total: int, config: Config) -> np.ndarray:
    """(words, 1) smooth inverse frequency (Arora et al., 2017), so that pooling is a plain mean."""
    # Where there are few different words all are frequent; the typical one keeps half its length.
    ranked = np.sort(counts)
    typical = ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)]
    rarity = max(config.targets.rarity, typical / total)
    return (rarity / (rarity + counts / total)).astype(np.float32)[:, None]


def make_targets(
    vocabulary: Vocabulary,
    numbers: np.ndarray,
    meanings: np.ndarray,
    spellings: np.ndarray,
    config: Config,
) -> Targets:
    """Targets for the words with these numbers, from (words, any width) vectors of each kind."""
    counts, words = vocabulary.counts[numbers], vocabulary.words(numbers)
    dim, settings = config.model.dim, config.targets
    meanings = _meaning_vectors(meanings, counts, math.ceil(0.75 * dim))
    if not settings.teacher:
        meanings *= _trust(counts)
    # All numbers mean much the same to a teacher, yet a different number makes a different text.
    meanings[np.array([word.isdigit() for word in words])] *= 0.25
    lengths = vocabulary.lengths[numbers]
    lengths = np.minimum(lengths / np.average(lengths, weights=counts**0.6), _LONGEST)[:, None]
    # Summed over a text, length counts its letters, which no lost or stray space can change.
    spellings = np.hstack([settings.length * lengths, settings.spelling * spellings])[:, -dim:]
    # Spelling fills the vector from the far end, clear of meaning's main axes as far as it can be.
    vectors = np.zeros((len(words), dim), np.float32)
    vectors[:, : meanings.shape[1]] = meanings
    vectors[:, -spellings.shape[1] :] += spellings
    return Targets(
        vocabulary, numbers, unit(vectors) * _importance(counts, vocabulary.counts.sum(), config)
    )


def continued_targets(new: Targets, base: SavedModel) -> Targets:
    """Targets that keep what `base` knows, and place the corpus's other words in its space."""
    spelt = new.vocabulary.words(new.numbers)
    words = list(dict.fromkeys([*spelt, *base.word_counts]))
    base_counts = np.array([base.word_counts.get(word, 0) for word in words], np.int64)
    vocabulary, numbers = numbered(new.vocabulary, words, np.zeros(len(words), np.int64))
    inference = Inference(base.config, base.alphabet, base.params)
    vectors = np.concatenate(
        [
            inference.text_vectors(Tokens(part, np.ones(len(part), int)))
            for part in chunks(words, 10**6)
        ]
    )
    own, counts = vectors[: len(spelt)], vocabulary.counts[new.numbers]
    is_known = base_counts[: len(spelt)] > 0
    trust = _trust(counts)
    # The rotation that best carries the new vectors of shared words onto the old ones.
    left, _, right = np.linalg.svd((new.vectors * trust)[is_known].T @ own[is_known])
    own[~is_known] += (trust * (new.vectors @ (left @ right) - own))[~is_known]
    # Old words are rehearsed as often as they were met, however small the new corpus is.
    vocabulary.counts[numbers] += base_counts
    return Targets(vocabulary, numbers, vectors)
