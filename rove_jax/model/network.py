"""The one network as a Flax module. It holds the weights; `forward/` has the arithmetic."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from rove_jax.config import ModelConfig
from rove_jax.forward.lexicon import Lexicon
from rove_jax.forward.network import Batch, Network
from rove_jax.forward.operations import Params
from rove_jax.forward.reading import EVIDENCE, LexiconNetwork
from rove_jax.forward.spelling import BAG_COLUMNS, feature_count
from rove_jax.model.encoders import build_encoder, encoder_outputs
from rove_jax.model.layers import Dense, dropout, normal
from rove_jax.model.operations import JaxOperations

# An n-gram that training seldom meets should add little to a word.
_NGRAM_SCALE = 0.05
_LENGTHS = 24  # Longer words share the last row.


class Sizes(NamedTuple):
    """The shapes that come from the training data, not from the configuration."""

    letters: int
    entries: int = 0
    rows: int = 0
    meaning_width: int = 0
    cues: int = 0

    @classmethod
    def of(cls, letters: int, params: Params) -> "Sizes":
        if "meanings" not in params:
            return cls(letters)
        rows, width = params["meanings"].shape
        return cls(letters, len(params["log_weights"]), rows, width, len(params.get("cues", ())))


class Table(nnx.Variable):
    """A part of the lexicon that no optimiser changes."""


class Rove(nnx.Module):
    """Word vectors from spelling and context."""

    lexicon: nnx.Dict  # `assemble` adds it
    output: Any  # a dense layer or, with a lexicon, only a kernel

    def __init__(self, config: ModelConfig, sizes: Sizes, *, rngs: nnx.Rngs) -> None:
        self.config, self.letters = config, sizes.letters
        inputs = feature_count(sizes.letters, config.n_begin, config.n_end)
        # About 25 features are set in a word, however many there are.
        self.input = Dense(inputs, config.input_width, rngs, gain=inputs / 25)
        if config.ngram_buckets:
            self.ngrams = normal(rngs, (config.ngram_buckets, config.input_width), _NGRAM_SCALE)
        if config.lexicon:
            self._add_lexicon(sizes, rngs)
        else:
            self._add_word_layers(rngs)

    def __call__(self, batch: Batch, dropout_key: jax.Array | None = None) -> jax.Array:
        """float32 (rows, steps, dim) word vectors, zero at padding. A key turns dropout on."""
        network, batch = self.forward(dropout_key), jax.tree.map(jnp.asarray, batch)
        words = network.read_words(network.spell(batch.spellings))
        words, passage = jax.tree.map(lambda x: x.swapaxes(0, 1), (words, batch.passage))
        read = network.read_texts(words, passage)
        return network.word_vectors(words.own, read, passage).swapaxes(0, 1)

    def encode(self, batch: Batch, dropout_key: jax.Array | None = None) -> jax.Array:
        """float32 (rows, dim): the mean of each row's word vectors."""
        counts = jnp.sum(jnp.asarray(batch.passage) > 0, axis=1, keepdims=True, dtype=jnp.float32)
        return self(batch, dropout_key).sum(axis=1) / jnp.maximum(counts, 1)

    def forward(self, dropout_key: jax.Array | None = None) -> Network:
        """The arithmetic, on this module's weights and encoders."""

        def drop(x: jax.Array, place: int) -> jax.Array:
            if dropout_key is None or not self.config.dropout:
                return x
            return dropout(x, self.config.dropout, jax.random.fold_in(dropout_key, place))

        def run(name: str, x: jax.Array, passage: jax.Array) -> jax.Array:
            place = 0 if name == "encoder" else 2
            return drop(getattr(self, name)(drop(x, place), passage), place + 1)

        params = jax.tree.map(jnp.asarray, params_of(self))
        parts = (JaxOperations(self.config), self.config, self.letters, params, run)
        if not hasattr(self, "lexicon"):
            return Network(*parts)
        tables = {name: jnp.asarray(table[...]) for name, table in self.lexicon.items()}
        return LexiconNetwork(*parts, Lexicon(**tables))

    def _add_word_layers(self, rngs: nnx.Rngs) -> None:
        config, dense = self.config, functools.partial(Dense, rngs=rngs)
        widths = (config.input_width, *config.word_layers)
        self.word_layers = nnx.List([dense(a, b) for a, b in itertools.pairwise(widths)])
        has_context = config.encoder != "none" or not config.word_path
        width = widths[-1]
        if config.word_path:
            width = encoder_outputs(config) if has_context else 0
            self.linear_path = dense(widths[0], config.dim + width)
            if config.word_layers:
                self.word_output = dense(widths[-1], config.dim + width, gain=0.1)
        if has_context:
            self.encoder = build_encoder(width, config, rngs)
            gain = 0.1 if config.word_path else 1
            self.output = dense(self.encoder.outputs, config.dim, gain=gain)

    def _add_lexicon(self, sizes: Sizes, rngs: nnx.Rngs) -> None:
        """Context starts by changing nothing, so training begins from the lexicon's vectors."""
        config, width = self.config, sizes.meaning_width
        self.lengths = normal(rngs, (_LENGTHS, config.input_width), _NGRAM_SCALE)
        self.meanings = normal(rngs, (sizes.rows, width), max(width, 1) ** -0.5)
        self.log_weights = nnx.Param(jnp.zeros(sizes.entries))
        prior, kinship = jnp.array(list(EVIDENCE.values())).T
        self.evidence = nnx.Dict(prior=nnx.Param(prior), kinship=nnx.Param(kinship))
        self.spelling = nnx.Param(jnp.asarray(_spelling_layer(config, width)))
        if config.encoder == "none":
            return
        choosing = dataclasses.replace(config, encoder_width=config.chooser_width)
        cue_width = 2 * config.chooser_width
        self.cues = normal(rngs, (sizes.cues, cue_width), 0.1)
        self.spelling_cues = normal(rngs, (config.input_width + 1, cue_width), 0.1)
        self.doubt = normal(rngs, (cue_width,), 0.3)
        self.chooser = build_encoder(cue_width, choosing, rngs)
        self.query = Dense(self.chooser.outputs, cue_width, rngs, gain=0)
        self.trust = Dense(self.chooser.outputs, 1, rngs, gain=0)
        self.summary = normal(rngs, (width, cue_width), 0.5)
        self.encoder = build_encoder(cue_width, config, rngs)
        self.emphasis = Dense(self.encoder.outputs, 1, rngs, gain=0)
        self.output = nnx.Param(jnp.zeros((self.encoder.outputs, width)))


def _spelling_layer(config: ModelConfig, meaning_width: int) -> np.ndarray:
    """(input_width + BAG_COLUMNS, dim). Spelling takes the axes that meaning uses least."""
    inputs = config.input_width + BAG_COLUMNS
    outputs = min(max(inputs, config.dim - meaning_width), config.dim)
    size = max(inputs, outputs)
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
    layer = turn[:inputs, :outputs] * (size / outputs) ** 0.5
    return np.pad(layer, [(0, 0), (config.dim - outputs, 0)]).astype(np.float32)


def params_of(network: Rove) -> Params:
    def with_string_keys(tree: Any) -> Any:
        if not isinstance(tree, Mapping):
            return tree
        return {str(key): with_string_keys(value) for key, value in tree.items()}

    return with_string_keys(nnx.to_pure_dict(nnx.state(network, nnx.Param)))


def initial_params(config: ModelConfig, sizes: Sizes, seed: int) -> Params:
    """NumPy arrays."""
    return jax.tree.map(np.array, _initial_params(config, sizes, seed))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _initial_params(config: ModelConfig, sizes: Sizes, seed: int) -> Params:
    return params_of(Rove(config, sizes, rngs=nnx.Rngs(jax.random.key(seed))))


@functools.lru_cache(maxsize=32)
def outline(config: ModelConfig, sizes: Sizes) -> Rove:
    """The network with shapes in place of weights."""
    return nnx.eval_shape(lambda: Rove(config, sizes, rngs=nnx.Rngs(0)))


def assemble(
    config: ModelConfig, letters: int, params: Params, lexicon: Lexicon | None = None
) -> Rove:
    """The network around given weights. Cheap enough to call inside `jax.jit`."""
    graph, state = nnx.split(nnx.clone(outline(config, Sizes.of(letters, params))))
    nnx.replace_by_pure_dict(state, params)
    network = nnx.merge(graph, state)
    if lexicon is not None:
        network.lexicon = nnx.Dict({name: Table(x) for name, x in lexicon._asdict().items()})
    return network
