import dataclasses
import typing

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import needs_four_devices
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from rove_jax.config import Encoder, ModelConfig
from rove_jax.forward import spelling
from rove_jax.forward.operations import NUMPY, Term
from rove_jax.forward.spelling import SPARE_COLUMNS, locate, ngram_sums
from rove_jax.forward.sru import sru_stack
from rove_jax.model.encoders import build_encoder
from rove_jax.model.layers import dropout
from rove_jax.model.lstm import lstm_recurrence
from rove_jax.model.network import params_of
from rove_jax.model.operations import JaxOperations
from rove_jax.model.products import product
from rove_jax.model.scan import METHODS, linear_recurrence
from rove_jax.serving.packing import round_up, spellings_of
from rove_jax.training.engine.devices import Devices

ALPHABET = "abcfimnort"
SMALL = ModelConfig(lexicon=False, encoder_width=4, encoder_layers=2, precision="float32")
JAX = JaxOperations(SMALL)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def on_both(function, words, *static):
    """What `function(ops, spellings, *static)` gives, after checking that both back ends agree."""
    spellings = spellings_of(words, ALPHABET, SMALL)
    padded = [np.pad(x, (0, round_up(len(x), 2048) - len(x))) for x in spellings]
    found = function(NUMPY, spellings, *static)
    jitted = jax.jit(function, static_argnums=(0, *range(2, 2 + len(static))))
    np.testing.assert_array_equal(
        jitted(JAX, type(spellings)(*padded), *static)[: len(words)], found
    )
    return found


def dense_bme(ops, spellings, n_begin, n_end):
    places = locate(ops, spellings)
    return ops.to_dense(
        spelling.bme(ops, spellings.characters, places, len(ALPHABET), n_begin, n_end)
    )


def bme(words, n_begin=3, n_end=3):
    return on_both(dense_bme, words, n_begin, n_end)


def reference_bme(word, n_begin, n_end):
    blocks = np.zeros((n_begin + 1 + n_end, len(ALPHABET) + SPARE_COLUMNS))
    for row, letter in enumerate(word[:n_begin]):
        blocks[row, ALPHABET.index(letter)] = 1
    for letter in word:
        blocks[n_begin, ALPHABET.index(letter)] += 1
    for row, letter in enumerate(word[::-1][:n_end], 1):
        blocks[-row, ALPHABET.index(letter)] = 1
    return blocks.ravel()


@pytest.mark.parametrize("sizes", [(3, 3), (0, 0), (5, 1)])
@given(words=st.lists(st.text(ALPHABET, min_size=1, max_size=30), min_size=1, max_size=40))
def test_bme_matches_the_definition(sizes, words):
    np.testing.assert_array_equal(bme(words, *sizes), [reference_bme(w, *sizes) for w in words])


def test_bme_ignores_inner_order():
    assert np.array_equal(*bme(["information", "infromation"]))


def test_words_share_the_ngrams_that_their_strings_share():
    def grams(word):
        spans = [(word, 2), (f"<{word}>", 3), (f"<{word}>", 4)]
        return [text[i : i + n] for text, n in spans for i in range(len(text) - n + 1)]

    def sums(ops, x):
        return ngram_sums(ops, x.characters, locate(ops, x), ops.xp.eye(2039, dtype="f"), (2, 3, 4))

    words = ["a", "at", "cat", "tacit", "atat", "cart"]
    counts = on_both(sums, words)
    shared = [[sum(map(grams(b).count, grams(a))) for a in words] for b in words]
    np.testing.assert_array_equal(counts @ counts.T, shared)


def test_counts_do_not_wrap():
    assert bme(["a" * 300, "b" * 70_000]).max(axis=1).tolist() == [300, 70_000]


def test_characters_outside_the_alphabet_differ():
    emoji = [chr(code) for code in range(0x1F300, 0x1FB00)]
    assert len(np.unique(bme(emoji), axis=0)) == len(emoji)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_scan_matches_a_numpy_loop_in_value_and_gradient(method, reverse):
    decay, drive, weights = normal(3, 19, 2).astype(np.float64)
    decay = sigmoid(decay)

    def loop(decay, drive):
        states, state = np.zeros_like(drive), 0
        for t in range(len(drive))[:: -1 if reverse else 1]:
            states[t] = state = decay[t] * state + drive[t]
        return states

    states, pull = jax.vjp(lambda a, b: linear_recurrence(a, b, reverse, method), decay, drive)
    np.testing.assert_allclose(states, loop(decay, drive), atol=1e-5)
    nudges = 1e-6 * np.eye(decay.size).reshape(-1, *decay.shape)
    base = loop(decay, drive)
    expected = [
        [np.sum(weights * (loop(decay + nudge, drive) - base)) / 1e-6 for nudge in nudges],
        [np.sum(weights * (loop(decay, drive + nudge) - base)) / 1e-6 for nudge in nudges],
    ]
    np.testing.assert_allclose(np.reshape(pull(jnp.float32(weights)), (2, -1)), expected, atol=1e-4)


def test_scan_keeps_float32_state_under_bfloat16_inputs():
    ones = jnp.ones((1000, 1), jnp.bfloat16)
    assert linear_recurrence(ones, ones)[-1, 0] == 1000


def test_sru_matches_its_equations():
    config = dataclasses.replace(SMALL, encoder="sru", encoder_layers=1)
    encoder, x = build_encoder(4, config, nnx.Rngs(0)), normal(6, 1, 4)
    w, w_f, w_r = np.split(np.asarray(encoder.layers[0].gates.kernel[...]), 3, axis=1)
    c, expected = 0, []
    for x_t in x:
        f, r = sigmoid(x_t @ w_f), sigmoid(x_t @ w_r)
        c = f * c + (1 - f) * (x_t @ w)
        expected.append(r * np.tanh(c) + (1 - r) * x_t)
    np.testing.assert_allclose(encoder(x, jnp.ones((6, 1), int)), expected, atol=1e-5)
    weights = jax.tree.map(np.asarray, params_of(encoder))
    np.testing.assert_allclose(
        sru_stack(NUMPY, weights, x, np.ones((6, 1)), 4), expected, atol=1e-5
    )


@pytest.mark.parametrize("reverse", [False, True])
def test_lstm_matches_automatic_differentiation_of_a_loop(reverse):
    keep = np.float32([1, 1, 0, 1, 1])[:, None, None] * np.ones((1, 2, 1), np.float32)

    def loop(drive, kernel):
        h = c = jnp.zeros((2, 3))
        outputs = {}
        for t in range(5)[:: -1 if reverse else 1]:
            i, f, g, o = jnp.split(drive[t] + (h * keep[t]) @ kernel, 4, axis=-1)
            c = jax.nn.sigmoid(f + 1) * c * keep[t] + jax.nn.sigmoid(i) * jnp.tanh(g)
            outputs[t] = h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return jnp.stack([outputs[t] for t in range(5)])

    def value_and_gradients(function):
        value, pull = jax.vjp(function, normal(5, 2, 12), normal(3, 12))
        return value, *pull(normal(5, 2, 3))

    ours = value_and_gradients(lambda d, k: lstm_recurrence(d, k, keep, reverse, "float32"))
    for found, expected in zip(ours, value_and_gradients(jax.jit(loop)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", typing.get_args(Encoder))
def test_encoders_read_their_own_passage_and_nothing_else(name):
    encoder = build_encoder(6, dataclasses.replace(SMALL, encoder=name), nnx.Rngs(0))
    run = jax.jit(lambda x, passage: encoder(x[:, None], passage[:, None])[:, 0])
    x = normal(12, 6)
    packed = run(x, np.repeat([1, 2, 3, 0], [3, 5, 2, 2]))[3:8]
    alone = run(x[3:8], np.ones(5, int))
    np.testing.assert_allclose(packed, alone, atol=1e-5)

    changed = run(x[3:8] + 3 * (np.arange(5) == 2)[:, None], np.ones(5, int))
    reached = np.abs(changed - alone).max(axis=1) > 0
    assert reached[:2].any() == (name not in ("none", "sru", "lstm"))
    assert reached[3:].any() == (name != "none")


@pytest.mark.parametrize(("name", "joins_early"), [("bilstm", False), ("stacked_bilstm", True)])
def test_only_the_stacked_bilstm_joins_directions_between_layers(name, joins_early):
    encoder = build_encoder(6, dataclasses.replace(SMALL, encoder=name), nnx.Rngs(0))
    first_forward = jax.jit(jax.grad(lambda x: encoder(x, jnp.ones((4, 1), int))[0, 0, :4].sum()))
    assert bool(first_forward(normal(4, 1, 6))[-1].any()) == joins_early


@needs_four_devices
def test_no_encoder_gathers_other_devices_rows():
    """`convlstm` has both of the layers that the stages' own tests lack."""
    config = dataclasses.replace(SMALL, encoder="convlstm")
    encoder = build_encoder(6, config, nnx.Rngs(0))
    by_rows = jax.NamedSharding(Devices().mesh, jax.P(None, "data"))
    inputs = jax.device_put((normal(5, 8, 6), np.ones((5, 8), np.int32)), by_rows)
    grad = jax.jit(jax.grad(lambda encoder, *inputs: encoder(*inputs).sum()))
    text = grad.lower(encoder, *inputs).compile().as_text()
    assert "all-reduce(" in text
    assert "all-gather" not in text


@pytest.mark.parametrize("outputs", [8, 96])
@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.01), ("float32", 1e-6)])
def test_products_are_close_in_value_and_gradient(outputs, precision, error):
    x, kernel, grad = normal(8, 2, 64), normal(64, outputs), normal(8, 2, outputs)

    @jax.jit
    def ours(x, kernel):
        value, pull = jax.vjp(lambda a, b: product(a, b, precision), x, kernel)
        return value, *pull(grad)

    for found, expected in zip(
        ours(x, kernel),
        [x @ kernel, grad @ kernel.T, np.einsum("sri,sro->io", x, grad)],
        strict=True,
    ):
        assert found.dtype == np.float32
        assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("size", [9, 20_000])
def test_a_table_of_terms_matches_the_whole_table_in_value_and_gradient(size):
    rng = np.random.default_rng(0)
    shapes = [(size, 3), (3, 4), (5, 4), (6, 2), (6, 4)]
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    places, rows = rng.integers(5, size=size), rng.integers(size, size=(6, 2))

    def by_terms(ops, keys, kernel, extra, weights, query):
        table = ops.table([Term(keys, kernel), Term(extra, None, ops.xp.asarray(places))])
        return ops.blend(table, rows, weights), ops.row_dots(table, rows, query)

    def whole(keys, kernel, extra, weights, query):
        vectors = (keys @ kernel + extra[places])[rows]
        return (vectors * weights[..., None]).sum(1), (vectors * query[:, None]).sum(2)

    def with_gradients(function):
        values, pull_back = jax.vjp(function, *arrays)
        return [*values, *pull_back(values)]

    expected = with_gradients(whole)
    for found in (with_gradients(lambda *x: by_terms(JAX, *x)), by_terms(NUMPY, *arrays)):
        for ours, reference in zip(found, expected, strict=False):
            np.testing.assert_allclose(ours, reference, rtol=1e-4, atol=1e-4)


def test_dropout_keeps_the_mean():
    dropped = dropout(jnp.ones((300, 301)), 0.2, jax.random.key(0))
    assert np.mean(dropped == 0) == pytest.approx(0.2, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
