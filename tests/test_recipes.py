"""Each stage's batches and loss, against plain loops."""

import re

import jax
import numpy as np
import pytest
from conftest import TINY, needs_four_devices, topical_lines

import rove_jax
from rove_jax.config import PAPER_RECIPE, Config, DataConfig, override
from rove_jax.forward.network import Batch
from rove_jax.model.network import Sizes, initial_params
from rove_jax.model.operations import JaxOperations
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import spell_words
from rove_jax.text.rules import text_rules
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.data.entries import Entries, with_word_list, without_misspellings
from rove_jax.training.data.sentences import sample_sentences
from rove_jax.training.data.texts import Examples, Lessons, NoisySampler, Texts
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.dispatch import Dispatcher, dispatches
from rove_jax.training.recipes import context, meanings, skipgram, spelling, window
from rove_jax.training.recipes.search_lists import search_lists

CONFIG = override(Config(), TINY)
ALPHABET = "abcdefghijklmnopqrstuvwxyz"


@pytest.fixture
def corpus(corpus_file):
    return load_corpus(DataConfig((str(corpus_file),)), "en")


@pytest.fixture
def lessons(tiny):
    texts = Texts(topical_lines(200), tiny.saved.rules)
    targets = unit(np.random.default_rng(0).standard_normal((200, 8))).astype(np.float16)
    return Lessons(texts, targets, np.arange(200))


def take_steps(stage, devices, steps, size=1):
    """The state, the last loss and the last batches."""
    dispatcher = Dispatcher(stage.work, devices, size)
    state = devices.replicate(stage.initial_state())
    for part, batches in dispatcher.batches(dispatches(range(steps), size, steps)):
        state, loss = dispatcher.update(state, part, batches)
    return state, loss, batches


def traced_step(stage, devices):
    """The program that `take_steps` runs with a size of 2."""
    dispatcher = Dispatcher(stage.work, devices, size=2)
    ((_, batches),) = dispatcher.batches([range(2)])
    state, constants = devices.replicate((stage.initial_state(), stage.work.constants))
    return dispatcher.program.trace(state, constants, batches, np.int32([0, 2]), np.float32([1, 1]))


def cos(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_sources_take_turns_and_a_larger_sample_holds_a_smaller():
    large, small = [f"large {n}" for n in range(500)], ["small 1", "small 2", "small 1"]
    few, more = (sample_sentences([large, small], limit) for limit in (10, 50))
    assert (len(few), len(more)) == (10, 50)
    assert {"small 1", "small 2"} < set(few) < set(more)
    pieces = sample_sentences([[" ".join(f"w{n}" for n in range(1000))]], 100)
    assert sorted(int(word[1:]) for piece in pieces for word in piece.split()) == list(range(1000))


def test_common_misspellings_are_no_entries_but_rare_words_are():
    words = {"environment": 1e-4, "abort": 2e-6, "about": 2e-3, "enviroment": 1e-7, "quartz": 1e-7}
    kept = without_misspellings(Entries(list(words), np.array(list(words.values()))), "en")
    assert kept.tolist() == [0, 1, 2, 4]
    turkish = Entries(["çok", "şu", "su", "cok"], np.array([4e-3, 1e-3, 4e-4, 3e-5]))
    assert without_misspellings(turkish, "tr").tolist() == [0, 1, 2]


def test_the_word_list_adds_common_words_and_emoji():
    corpus = Entries([",", "zxqv"], np.array([0.05, 0.001]))
    entries = with_word_list(corpus, text_rules("tr"), 30_000)
    assert {",", "zxqv", "doktor", "👍"} < set(entries.words)
    assert (np.diff(entries.frequencies) <= 0).all()


def test_a_rare_word_shares_the_row_of_the_word_that_it_is_like():
    vectors = unit(np.float32([[1, 0, 0], [0, 1, 0], [0.1, 1, 0], [0, 0, 1], [1, 0, 0.1]]))
    owners, row = meanings.shared_rows(vectors, np.array([9, 8, 3, 2, 1]) / 23, limit=3)
    assert (owners.tolist(), row.tolist()) == ([0, 1, 3], [0, 1, 1, 2, 0])


def test_each_noisy_word_knows_its_clean_word_and_its_texts_target(tiny, lessons):
    config = override(CONFIG, {"noise.typing": 1, "noise.character": 0, "noise.typing_level": 1})
    (batch,) = NoisySampler(lessons, tiny.saved, 8, 1, config).groups([(0, 0)])
    mended = 0
    for row, number in zip(*np.nonzero(batch.targets.any(axis=-1)), strict=True):
        (text,) = np.flatnonzero((lessons.targets == batch.targets[row, number]).all(axis=1))
        steps = np.flatnonzero((batch.passage[row] == number + 1) & (batch.answers[row] >= 0))
        meant = batch.words.entries[row, steps, batch.answers[row, steps]]
        distinct = [tiny.saved.words[entry] for entry in dict.fromkeys(meant)]
        assert set(distinct) <= set(topical_lines(200)[text].split())
        assert len(steps) >= 7
        mended += np.sum(~batch.words.is_own[row, steps].any(axis=-1))
    assert mended > 100


def test_text_loss_is_one_less_the_cosine_of_each_sum():
    rng = np.random.default_rng(0)
    vectors, targets = (
        rng.standard_normal((2, 4, 5), np.float32),
        unit(rng.standard_normal((2, 2, 5))),
    )
    targets[1, 1] = 0
    passage = np.array([[1, 1, 2, 2], [1, 1, 1, 0]])
    sums = [vectors[0, :2].sum(0), vectors[0, 2:].sum(0), vectors[1, :3].sum(0)]
    expected = 1 - np.mean(list(map(cos, sums, targets.reshape(4, 5))))
    found = meanings.text_loss(vectors, Examples(None, None, passage, targets))
    assert found == pytest.approx(expected, rel=1e-5)


def test_choice_loss_is_the_cross_entropy_among_the_batchs_other_words():
    noisy, clean = np.random.default_rng(0).standard_normal((2, 4, 5), np.float32)
    word = np.array([7, 8, 7, 9])
    expected = [
        np.logaddexp.reduce(
            [25 * cos(noisy[i], clean[j]) for j in range(4) if j == i or word[j] != word[i]]
        )
        - 25 * cos(noisy[i], clean[i])
        for i in range(4)
    ]
    found = spelling.choice_loss(noisy, clean, word, 25.0, JaxOperations(CONFIG.model))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("cap", "stride"), [(100, 1), (4, 3)])
def test_window_loss_is_the_2016_formula(cap, stride):
    word = np.array([[0, 1, 0, 2, 3, 0], [4, 1, 5, 0, 0, 0]])
    passage = np.array([[1, 1, 1, 1, 1, 2], [3, 3, 3, 0, 0, 0]])
    vectors = np.random.default_rng(1).standard_normal((2, 6, 5), np.float32)
    real, expected = list(zip(*np.nonzero(passage), strict=True)), []
    for i in real:
        is_near = {j: j[0] == i[0] and abs(j[1] - i[1]) <= 2 for j in real}
        in_window = [j for j in real if is_near[j] and j != i and passage[j] == passage[i]]
        pool = [j for j in real if (j[0] * 6 + j[1]) % stride == 0]
        negatives = [j for j in pool if not is_near[j] and word[j] != word[i]]
        near = sum(np.exp(-cos(vectors[i], vectors[j])) for j in in_window) or 1
        far = sum(np.exp(cos(vectors[i], vectors[j])) for j in negatives) or 1
        expected.append(np.log(near) + np.log(far))
    config = override(CONFIG, {"train.window": 2, "train.negatives": cap})
    found = window.window_loss(vectors, window.Rows(Batch(None, passage), word), config)
    assert found == pytest.approx(np.mean(expected), rel=1e-5)


def test_the_learnt_code_beats_a_random_one_and_its_lists_hold_the_meant_words(english):
    words, devices = english.words[:3000], Devices(jax.devices()[:1])
    config = override(CONFIG, {"model.input_width": 32, "targets.spelling_words": 60_000})
    typos = rove_jax.add_noise(words, 1.0, kind="spelling", seed=7)
    params = initial_params(config.model, Sizes(26, 3, 3, 4, 3), 0)
    stage = spelling.spelling_stage(words, ALPHABET, params, config, devices)
    learnt = jax.tree.map(np.asarray, take_steps(stage, devices, stage.steps)[0].params)

    def codes(params, words):
        return unit(spell_words(params, config.model, ALPHABET, words).hidden)

    before, after = (
        np.mean((codes(p, typos) @ codes(p, words).T).argmax(axis=1) == np.arange(3000))
        for p in (params, learnt)
    )
    assert after > before + 0.05
    centroids, members = search_lists(words, np.zeros(3000), ALPHABET, learnt, config)
    nearest = members[(codes(learnt, typos) @ centroids.T).argmax(axis=1)]
    assert members.shape[1] < 750
    assert (nearest == 2 + np.arange(3000)[:, None]).any(axis=1).mean() > 0.9


def make_stage(name, corpus, lessons, model, config, devices):
    if name == "skipgram":
        return skipgram.skipgram_stage(corpus, np.arange(30), config, devices)
    if name == "spelling":
        return spelling.spelling_stage(
            model.words[2:], model.alphabet, model.params, config, devices
        )
    if name == "meanings":
        return meanings.meanings_stage(lessons, model, config)
    if name == "context":
        return context.context_stage(
            context.context_sampler(lessons, model, config), model, True, config
        )
    config = override(config, PAPER_RECIPE | TINY | {"noise.typing": 0.5})
    params = initial_params(config.model, Sizes(len(ALPHABET)), 0)
    return window.window_stage(corpus, ALPHABET, params, config)


STAGES = ["skipgram", "spelling", "meanings", "context", "window"]


@pytest.mark.parametrize("name", STAGES)
@needs_four_devices
def test_devices_and_steps_a_dispatch_change_no_loss_or_update(corpus, lessons, tiny, name):
    outcomes = []
    for devices, size in [(Devices(jax.devices()[:1]), 1), (Devices(), 2)]:
        stage = make_stage(name, corpus, lessons, tiny.saved, CONFIG, devices)
        state, loss, batches = take_steps(stage, devices, 3, size)
        shard = jax.tree.leaves(batches)[0].addressable_shards[0].data
        assert shard.shape[:2] == (size, stage.work.rows // devices.count)
        outcomes.append(jax.tree.leaves((loss, state)))
    for one, four in zip(*outcomes, strict=True):
        np.testing.assert_allclose(one, four, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("name", ["meanings", "context", "window"])
@needs_four_devices
def test_each_device_works_on_its_own_rows_alone(corpus, lessons, tiny, name):
    """Gathering them gives the same result, but then every device does all the work."""
    stage = make_stage(name, corpus, lessons, tiny.saved, CONFIG, Devices())
    text = traced_step(stage, Devices()).lower().compile().as_text()
    shapes = re.findall(r"\[([\d,]+)\]\S* all-gather\(", text)
    # The window loss gathers its negatives.
    assert all(str(CONFIG.train.negatives) in shape.split(",") for shape in shapes), shapes
    assert "all-reduce(" in text


@pytest.fixture
def lowered(corpus, lessons, tiny, monkeypatch):
    """A stage's program for an accelerator, as text."""

    def lower(name, platform, precision):
        monkeypatch.setattr(jax, "default_backend", lambda: {"cuda": "gpu"}.get(platform, platform))
        config, devices = override(CONFIG, {"model.precision": precision}), Devices()
        stage = make_stage(name, corpus, lessons, tiny.saved, config, devices)
        return traced_step(stage, devices).lower(lowering_platforms=(platform,)).as_text()

    return lower


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators(lowered, platform):
    text = lowered("context", platform, "bfloat16")
    assert "bf16" in text
    assert "aliasing_output" in text or "buffer_donor" in text


@pytest.mark.parametrize("name", STAGES)
def test_float32_reaches_every_product(lowered, name):
    """An accelerator rounds the inputs of any product that does not ask for more."""
    text = lowered(name, "tpu", "float32")
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert {"[HIGHEST, HIGHEST]" in line for line in products} == {True}
    assert "bf16" not in text
