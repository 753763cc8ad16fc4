"""The one network: BME, word layers, a context encoder and an output layer."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from rove_jax.config import ModelConfig
from rove_jax.model.bme import Spellings, bme, feature_count
from rove_jax.model.encoders import build_encoder, encoder_outputs
from rove_jax.model.layers import Dense, dropout
from rove_jax.model.ngrams import ngram_sums

Params = dict[str, Any]
"""The network's weights as nested plain dicts with string keys."""

# The papers' network scales longer words down to this many letters' worth of input.
_FULL_LENGTH = 20
# Word-path outputs start small, and move at a pace that suits vectors of about unit length.
_OUTPUT_SCALE = 0.05
# An n-gram that training seldom meets should add little to a word.
_NGRAM_SCALE = 0.05
# Targets are at most 1 long. Junk unlike any word can come out far longer, and swamp its text.
_LONGEST_VECTOR = 1.2


class Batch(NamedTuple):
    """Rows of words, in arrays of a fixed shape."""

    spellings: Spellings  # (rows, characters) and (rows, steps)
    passage: ArrayLike  # int32 (rows, steps): context stays within a run of one number; 0 pads


class WordStates(NamedTuple):
    """All that depends on a word alone, so that inference computes it once for each word."""

    vector: jax.Array  # (..., dim), or (..., 0) without a word path
    encoder_input: jax.Array  # (..., width), or (..., 0) if the vector is all there is


def _unit_variance(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.sum(x**2, axis=-1, keepdims=True) / max(x.shape[-1], 1) + 1e-6)


def _capped(x: jax.Array) -> jax.Array:
    # The factor has no gradient, so that training can still shorten a capped vector.
    length = jnp.linalg.norm(jax.lax.stop_gradient(x), axis=-1, keepdims=True)
    return x * (_LONGEST_VECTOR / jnp.maximum(length, _LONGEST_VECTOR))


class Rove(nnx.Module):
    """Word vectors from spelling and context.

    With a word path, a word has a vector of its own, read from the word layers and straight from
    the linear input layer, and the encoder adds a correction. Without one, as in the papers, all
    goes through the encoder.
    """

    def __init__(self, config: ModelConfig, letters: int, *, rngs: nnx.Rngs) -> None:
        self.config, self.letters = config, letters
        dense = functools.partial(Dense, precision=config.precision, rngs=rngs)
        inputs = feature_count(letters, config.n_begin, config.n_end)
        widths = (config.input_width, *config.word_layers)
        # About 25 features are set in a word, however many there are.
        self.input = dense(inputs, config.input_width, gain=inputs / 25)
        if config.ngram_buckets:
            shape = (config.ngram_buckets, config.input_width)
            self.ngrams = nnx.Param(_NGRAM_SCALE * jax.random.normal(rngs.params(), shape))
        self.word_layers = nnx.List([dense(a, b) for a, b in itertools.pairwise(widths)])
        self.has_context = config.encoder != "none" or not config.word_path
        width = widths[-1]
        if config.word_path:
            width = encoder_outputs(config) if self.has_context else 0
            self.linear_path = dense(widths[0], config.dim + width)
            if config.word_layers:
                self.word_output = dense(widths[-1], config.dim + width, gain=0.1)
        if self.has_context:
            self.encoder = build_encoder(width, config, rngs)
            self.output = dense(
                self.encoder.outputs, config.dim, gain=0.1 if config.word_path else 1
            )

    def __call__(self, batch: Batch, dropout_key: jax.Array | None = None) -> jax.Array:
        """float32 (rows, steps, dim) word vectors, zero at padding. A key turns dropout on."""
        passage = jnp.asarray(batch.passage)
        vectors, encoder_input = self.read_words(batch.spellings)
        if self.has_context:
            context = self.project(self.read_context(encoder_input, passage, dropout_key))
            vectors = vectors + context if self.config.word_path else context
        return jnp.where(passage[..., None] > 0, vectors, 0)

    def encode(self, batch: Batch, dropout_key: jax.Array | None = None) -> jax.Array:
        """float32 (rows, dim): the mean of each row's word vectors."""
        counts = jnp.sum(jnp.asarray(batch.passage) > 0, axis=1, keepdims=True, dtype=jnp.float32)
        return self(batch, dropout_key).sum(axis=1) / jnp.maximum(counts, 1)

    def read_words(self, spellings: Spellings) -> WordStates:
        """(rows, steps, ...) states from (rows, ...) spellings."""
        config = self.config
        counts = jax.vmap(lambda row: bme(row, self.letters, config.n_begin, config.n_end))
        x = self.input(counts(spellings))
        if config.ngram_buckets:
            table = jnp.asarray(self.ngrams[...])
            x += jax.vmap(lambda row: ngram_sums(row, table, config.ngram_sizes))(spellings)
        if self.config.word_path:
            hidden = x = _unit_variance(x)
        else:
            lengths = jnp.asarray(spellings.lengths, jnp.float32)[..., None]
            hidden = x * (_FULL_LENGTH / jnp.maximum(lengths, _FULL_LENGTH))
        for layer in self.word_layers:
            hidden = jax.nn.relu(layer(hidden)) ** 2
        if not self.config.word_path:
            return WordStates(hidden[..., :0], hidden)
        both = self.linear_path(x)
        if self.config.word_layers:
            both += self.word_output(hidden)
        vector, encoder_input = jnp.split(both, [self.config.dim], axis=-1)
        return WordStates(_capped(vector * _OUTPUT_SCALE), _unit_variance(encoder_input))

    def read_context(
        self, x: jax.Array, passage: jax.Array, dropout_key: jax.Array | None = None
    ) -> jax.Array:
        """The encoder's (rows, steps, outputs) states, from (rows, steps, width)."""

        def drop(x: jax.Array, place: int) -> jax.Array:
            if dropout_key is None or not self.config.dropout:
                return x
            return dropout(x, self.config.dropout, jax.random.fold_in(dropout_key, place))

        x = self.encoder(drop(x, 0).swapaxes(0, 1), passage.T).swapaxes(0, 1)
        return drop(x, 1)

    def project(self, states: jax.Array) -> jax.Array:
        """The encoder's (..., dim) share of the vectors. Being linear, it commutes with a mean."""
        return self.output(states) * (_OUTPUT_SCALE if self.config.word_path else 1)


def params_of(network: Rove) -> Params:
    def with_string_keys(tree: Any) -> Any:
        if not isinstance(tree, Mapping):
            return tree
        return {str(key): with_string_keys(value) for key, value in tree.items()}

    return with_string_keys(nnx.to_pure_dict(nnx.state(network)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def initial_params(config: ModelConfig, letters: int, seed: int) -> Params:
    return params_of(Rove(config, letters, rngs=nnx.Rngs(jax.random.key(seed))))


@functools.lru_cache(maxsize=32)
def outline(config: ModelConfig, letters: int) -> Rove:
    """The network with shapes in place of weights."""
    return nnx.eval_shape(lambda: Rove(config, letters, rngs=nnx.Rngs(0)))


def assemble(config: ModelConfig, letters: int, params: Params) -> Rove:
    """The network around given weights. Cheap enough to call inside `jax.jit`."""
    network = nnx.clone(outline(config, letters))
    graph, state = nnx.split(network)
    nnx.replace_by_pure_dict(state, params)
    return nnx.merge(graph, state)
