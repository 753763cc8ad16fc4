"""Short texts with their target vectors, and the batches that are made of them."""

import collections
import functools
import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rove_jax.config import Config
from rove_jax.forward.lexicon import PLACEHOLDERS, Found
from rove_jax.forward.reading import LexiconNetwork
from rove_jax.serving.backend import numpy_network
from rove_jax.serving.packing import spellings_of
from rove_jax.serving.repairs import Piece, Repairs
from rove_jax.serving.saved import SavedModel
from rove_jax.serving.word_cache import WordCaches
from rove_jax.text.batching import chunks
from rove_jax.text.codes import bounds_of, lengths_of, ranges, to_codes, to_text
from rove_jax.text.rules import TextRules
from rove_jax.text.tokenize import Tokens, find_words, number_words, tokenize
from rove_jax.training.data.corpus import BLOCK_WORDS, Vocabulary
from rove_jax.training.data.noisy import LONGEST_WORD, Noise

_ROW_TEXTS = 12
_WORDS_AT_ONCE = 32_768
_FILL = 0.93  # Texts are drawn to fill this share of a batch, on average.


class Texts:
    """Tokenised texts, of which only those with words are kept."""

    def __init__(self, texts: Sequence[str], rules: TextRules) -> None:
        numbers: collections.defaultdict[str, int] = collections.defaultdict(
            itertools.count().__next__
        )
        tokens, counts = [], []
        for chunk in chunks(texts, 1_000_000):
            words, sizes = tokenize(chunk, rules)
            tokens.append(number_words(words, numbers)[1])
            counts.append(sizes)
        self._tokens, sizes = np.concatenate(tokens), np.concatenate(counts)
        self.kept = np.flatnonzero(sizes)
        self._starts, self.sizes = (
            bounds_of(sizes)[self.kept],
            np.minimum(sizes[self.kept], BLOCK_WORDS),
        )
        self.words = list(numbers)
        self.vocabulary = Vocabulary(
            to_codes("".join(self.words)), lengths_of(self.words), np.bincount(self._tokens)
        )

    def __len__(self) -> int:
        return len(self.kept)

    def numbers(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen texts' words end to end, as places in `words`."""
        return self._tokens[ranges(self._starts[chosen], self.sizes[chosen])]

    def tokens(self, chosen: np.ndarray) -> Tokens:
        return Tokens([self.words[i] for i in self.numbers(chosen).tolist()], self.sizes[chosen])


class Lessons(NamedTuple):
    texts: Texts
    targets: np.ndarray  # float16 (texts, width)
    order: np.ndarray  # the texts that are trained on, shuffled


class Examples(NamedTuple):
    """Rows of `BLOCK_WORDS` steps, each holding several whole texts."""

    words: Found | np.ndarray  # (rows, steps, ...) readings, or (rows, steps) entries
    answers: (
        np.ndarray
    )  # int32 (rows, steps): which reading was meant, or -1 if the search missed it
    passage: np.ndarray  # int32 (rows, steps): the text's number in its row, from 1; 0 pads
    targets: np.ndarray  # float16 (rows, _ROW_TEXTS, width); zero where there is no text


class _Typed(NamedTuple):
    """One group's texts with noise, end to end."""

    chosen: np.ndarray  # (texts,)
    words: list[str]
    starts: np.ndarray  # (words,)
    ends: np.ndarray
    owner: np.ndarray  # (characters,) the clean word that each came from


class CleanSampler:
    """Groups of rows in which each word is its own entry, or a placeholder."""

    def __init__(self, lessons: Lessons, model: SavedModel, rows: int, groups: int) -> None:
        self._lessons, self._rows, self._groups = lessons, rows, groups
        texts, entries = lessons.texts, {word: entry for entry, word in enumerate(model.words)}
        self._entries = np.array(
            [entries.get(word, any(map(str.isdigit, word))) for word in texts.words], np.int32
        )
        fitting = _FILL * min(BLOCK_WORDS / texts.sizes[lessons.order].mean(), _ROW_TEXTS)
        self._texts_a_group = max(int(rows * fitting), 1)

    def steps_a_pass(self) -> float:
        return len(self._lessons.order) / (self._texts_a_group * self._groups)

    def groups(self, places: Sequence[tuple[int, int]]) -> list[Examples]:
        """Each is a pure function of the seed, its step and its number."""
        return [self._clean(self._chosen(step, number)) for step, number in places]

    def _clean(self, chosen: np.ndarray) -> Examples:
        entries = self._entries[self._lessons.texts.numbers(chosen)]
        source, passage, targets = self._layout(chosen, self._lessons.texts.sizes[chosen])
        return Examples(entries[source], np.zeros_like(passage), passage, targets)

    def _chosen(self, step: int, number: int) -> np.ndarray:
        first = (step * self._groups + number) * self._texts_a_group
        order = self._lessons.order
        return order[(first + np.arange(self._texts_a_group)) % len(order)]

    def _layout(self, chosen: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The (rows, steps) positions in the flat list of words, passage numbers, and the targets.

        The longest text goes into the emptiest row, and so on. The few that do not fit are dropped.
        """
        rows, placed = [(0, 0, row) for row in range(self._rows)], []
        for text in (-sizes).argsort(kind="stable").tolist():
            size = int(sizes[text])
            if rows and size and rows[0][0] + size <= BLOCK_WORDS:
                used, count, row = heapq.heappop(rows)
                placed.append((text, row, used, count))
                if count + 1 < _ROW_TEXTS:
                    heapq.heappush(rows, (used + size, count + 1, row))
        texts, row, start, slot = np.array(placed, int).reshape(-1, 4).T
        places = ranges(row * BLOCK_WORDS + start, sizes[texts])
        source, passage = np.zeros((2, self._rows * BLOCK_WORDS), np.int32)
        source[places] = ranges(bounds_of(sizes)[texts], sizes[texts])
        passage[places] = (slot + 1).repeat(sizes[texts])
        targets = np.zeros((self._rows, _ROW_TEXTS, self._lessons.targets.shape[1]), np.float16)
        targets[row, slot] = self._lessons.targets[chosen[texts]]
        return source.reshape(self._rows, -1), passage.reshape(self._rows, -1), targets


class NoisySampler(CleanSampler):
    """Groups of noisy rows, whose words are repaired and looked up just as serving would."""

    def __init__(
        self, lessons: Lessons, model: SavedModel, rows: int, groups: int, config: Config
    ) -> None:
        super().__init__(lessons, model, rows, groups)
        self._model = model
        self._seed, self._noise = config.seed, Noise(config, model.alphabet)

    def __getstate__(self) -> dict[str, object]:
        return {name: x for name, x in vars(self).items() if name != "_caches"}

    @functools.cached_property
    def _caches(self) -> WordCaches:
        """Made at the first group, so that each worker process has its own."""
        model = self._model
        network, repairs = numpy_network(model), Repairs(model)
        assert isinstance(network, LexiconNetwork)

        def read(words: Sequence[str]) -> Found:
            return network.find_readings(
                network.spell(spellings_of(words, model.alphabet, model.config))
            )

        def repair(words: Sequence[str], found: Found) -> dict[int, list[Piece]]:
            return repairs(words, found.is_own, network.fit(found))

        # The step or the other workers have the other cores.
        return WordCaches(read, repair, most=_WORDS_AT_ONCE, least=_WORDS_AT_ONCE)

    def groups(self, places: Sequence[tuple[int, int]]) -> list[Examples]:
        """All their words are looked up together, which takes one pass over the lexicon."""
        typed = [self._typed(step, number) for step, number in places]
        pieces = self._caches.look_up([word for part in typed for word in part.words])
        lengths = np.concatenate([part.ends - part.starts for part in typed])
        noisy_word, spans = pieces.spans(lengths)
        middles = np.concatenate([part.starts for part in typed])[noisy_word] + spans.sum(1) // 2
        edges = noisy_word.searchsorted(bounds_of(np.array([len(part.words) for part in typed])))
        # A piece stands for the clean word that its middle letter came from.
        return [
            self._examples(part.chosen, part.owner[middles[a:b]], pieces.table, pieces.rows[a:b])
            for part, (a, b) in zip(typed, itertools.pairwise(edges), strict=True)
        ]

    def _typed(self, step: int, number: int) -> _Typed:
        rng, texts = np.random.default_rng([self._seed, step, number]), self._lessons.texts
        chosen = self._chosen(step, number)
        clean = texts.vocabulary.spell(texts.numbers(chosen), LONGEST_WORD)
        codes, owner = self._noise(*clean, texts.sizes[chosen], rng)
        starts, ends = find_words(codes, self._model.rules)
        noisy = to_text(codes)
        words = [
            noisy[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        return _Typed(chosen, words, starts, ends, owner)

    def _examples(
        self, chosen: np.ndarray, meant: np.ndarray, table: Found, rows: np.ndarray
    ) -> Examples:
        """`meant` is the (pieces,) clean words, and `rows` their places in `table`."""
        texts = self._lessons.texts
        counts = np.diff(np.searchsorted(meant, bounds_of(texts.sizes[chosen])))
        source, passage, targets = self._layout(chosen, counts)
        found = Found(*(column.take(rows[source], axis=0) for column in table))
        entry = self._entries[texts.numbers(chosen)[meant[source]]][..., None]
        is_right = (found.entries == entry) & (found.cosines >= -1)
        is_right[..., -1:] = entry < len(PLACEHOLDERS)
        answers = np.where(is_right.any(axis=-1), is_right.argmax(axis=-1), -1)
        return Examples(found, answers.astype(np.int32), passage, targets)
