"""Skip-gram on a plain table, which gives the lexicon its meanings when there is no teacher."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rove_jax.config import Config
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus
from rove_jax.training.engine.devices import Devices, group_rows
from rove_jax.training.engine.dispatch import Work
from rove_jax.training.engine.loop import Stage
from rove_jax.training.engine.workers import one_by_one

_ROW_WORDS = 64
_ROW_NEGATIVES = 32
_NEGATIVES_A_PAIR = 5.0


class Table(NamedTuple):
    vectors: jax.Array  # (words, dim)
    squares: jax.Array  # (words,) Adagrad's running sum, one number a word


class Rows(NamedTuple):
    words: np.ndarray  # int32 (rows, _ROW_WORDS) places in the table
    passage: np.ndarray  # int32 (rows, _ROW_WORDS); 0 pads


def _loss(
    centres: jax.Array, contexts: jax.Array, rows: Rows, candidates: jax.Array, window: int
) -> jax.Array:
    """The sum over (rows, words, dim) centres, against (rows, words + negatives, dim) contexts."""
    distance = abs(jnp.arange(_ROW_WORDS)[:, None] - jnp.arange(_ROW_WORDS))
    # word2vec shrinks its window at random; this is the weight that doing so gives on average.
    nearness = jnp.where(distance > 0, jnp.maximum(window + 1 - distance, 0) / window, 0)
    passage = rows.passage[:, :, None]
    positive = jnp.where((passage == rows.passage[:, None]) & (passage > 0), nearness, 0)
    share = positive.sum(-1, keepdims=True) * (_NEGATIVES_A_PAIR / _ROW_NEGATIVES)
    negative = jnp.where(rows.words[:, :, None] != candidates[:, None, _ROW_WORDS:], share, 0)
    sign = jnp.where(jnp.arange(candidates.shape[1]) < _ROW_WORDS, -1.0, 1.0)
    scores = jnp.einsum("rwd,rcd->rwc", centres, contexts, precision="highest")
    return jnp.sum(jnp.concatenate([positive, negative], axis=-1) * jax.nn.softplus(scores * sign))


def _descend(table: Table, words: jax.Array, grads: jax.Array, rate: jax.Array) -> Table:
    """Adagrad on the touched rows alone."""
    squares = table.squares.at[words].add(jnp.mean(grads**2, axis=-1))
    steps = grads * (-rate * jax.lax.rsqrt(squares[words]))[..., None]
    return Table(table.vectors.at[words].add(steps), squares)


def _update(
    tables: tuple[Table, Table], rows: Rows, rate: jax.Array, window: int, devices: Devices
) -> tuple[tuple[Table, Table], jax.Array]:
    # Each row's negatives are words from other rows of the global batch.
    flat = devices.gathered(rows.words)[:, :_ROW_NEGATIVES]
    others = jnp.roll(flat.T.reshape(-1), 1).reshape(len(flat), _ROW_NEGATIVES)
    candidates = jnp.concatenate([rows.words, others], axis=1)
    touched = (rows.words, candidates)
    vectors = (table.vectors[words] for table, words in zip(tables, touched, strict=True))
    loss, grads = jax.value_and_grad(_loss, (0, 1))(*vectors, rows, candidates, window)
    # Exchanging the touched rows is far cheaper than summing whole tables across devices.
    touched, grads = devices.gathered((touched, grads))
    centres, contexts = map(functools.partial(_descend, rate=rate), tables, touched, grads)
    return (centres, contexts), loss / rows.words.size


def skipgram_stage(corpus: Corpus, numbers: np.ndarray, config: Config, devices: Devices) -> Stage:
    """Learns a vector for each of the (words,) vocabulary `numbers`."""
    settings, counts = config.skipgram, corpus.vocabulary.counts
    place = np.zeros(len(counts), np.int32)
    place[numbers] = np.arange(len(numbers))
    # In a small corpus every word is frequent, and the usual threshold would drop nearly all.
    ratio = max(settings.subsample * len(corpus), 50) / counts[numbers]
    survival = np.zeros(len(counts), np.float32)
    survival[numbers] = np.minimum(np.sqrt(ratio) + ratio, 1)
    rows = config.train.early_rows or config.train.batch_rows
    groups, room = rows // group_rows(rows), group_rows(rows) * _ROW_WORDS
    blocks = math.ceil(room * len(corpus) / (survival @ counts) / BLOCK_WORDS)
    words_a_step = groups * blocks * BLOCK_WORDS
    epochs = settings.epochs * max(1, 1e7 / len(corpus)) ** 0.3
    steps = math.ceil(epochs * len(corpus) / words_a_step)

    def group(step: int, number: int) -> Rows:
        words, starts = corpus.training_blocks((step * groups + number) * blocks, blocks)
        rng = np.random.default_rng([config.seed, step, number])
        kept = np.flatnonzero(rng.random(words.shape, np.float32) < survival[words])[:room]
        parts = np.resize(place[words.ravel()[kept]], room), np.zeros(room, np.int32)
        parts[1][: len(kept)] = np.cumsum(starts)[kept]
        return Rows(*(part.reshape(-1, _ROW_WORDS) for part in parts))

    def initial_state() -> tuple[Table, Table]:
        shape = (len(numbers), settings.dim)
        start = np.random.default_rng(config.seed).standard_normal(shape, np.float32) / settings.dim
        squares = np.full(len(numbers), 1e-2, np.float32)
        return Table(start, squares), Table(np.zeros_like(start), squares)  # type: ignore[arg-type]

    work = Work(
        step=lambda tables, _, batch, step, rate: _update(
            tables, batch, rate, settings.window, devices
        ),
        constants=None,
        rate=lambda step: settings.learning_rate * min(1, 2 - 2 * step / steps),
        rows=rows,
        make_groups=one_by_one(group),
    )
    return Stage("skipgram", steps, words_a_step, initial_state, work)


def word_vectors(state: tuple[Table, Table]) -> np.ndarray:
    """(words, dim). Adding the context vectors brings words that occur together nearer."""
    return np.asarray(state[0].vectors + state[1].vectors)
