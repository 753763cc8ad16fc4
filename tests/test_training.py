import dataclasses
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import TINY, TINY_FLAGS, TOPICS, same_weights, topical_lines

import rove_jax
from rove_jax import RoveError
from rove_jax.config import PAPER_RECIPE, Config, DataConfig, override
from rove_jax.evaluation.baselines import untrained
from rove_jax.io.writers import write_word2vec
from rove_jax.model.network import Batch, initial_params
from rove_jax.serving.inference import Inference
from rove_jax.training import objectives
from rove_jax.training.axes import with_principal_axes
from rove_jax.training.config_files import named_configs, read_config
from rove_jax.training.continuing import with_alphabet
from rove_jax.training.data.batches import Examples, Sampler
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.loop import run_stage
from rove_jax.training.engine.optimizers import optimizer, orthogonalized
from rove_jax.training.engine.run_folder import RunFolder
from rove_jax.training.engine.step import State, make_step
from rove_jax.training.held_out import held_out_scores
from rove_jax.training.pipeline import network_stage
from rove_jax.training.recipes.skipgram import skipgram_stage
from rove_jax.training.recipes.spelling import spelling_stage, spelling_vectors
from rove_jax.training.targets import Targets

CONFIG = override(Config(), TINY)
ALPHABET = "abcdefghijklmnopqrstuvwxyz"


@pytest.fixture
def corpus(corpus_file):
    return load_corpus(DataConfig((str(corpus_file),)), "en")


@pytest.fixture
def targets(corpus):
    vectors = np.random.default_rng(0).standard_normal((30, 32), np.float32) / 6
    return Targets(corpus.vocabulary, np.arange(30), vectors)


@pytest.fixture
def train(rove, corpus_file):
    def run(*flags, corpus=corpus_file, **options):
        return rove(
            "train",
            "--config=en_bisru",
            "--workdir=run",
            "--corpus",
            corpus,
            *TINY_FLAGS,
            *flags,
            **options,
        )

    return run


def topic_gap(model, topics=TOPICS):
    """How much nearer words are to their own topic than to the others."""
    vectors = model.encode([word for topic in topics for word in topic], normalize=True)
    topic = np.repeat(np.arange(len(topics)), [len(words) for words in topics])
    cosines, same = vectors @ vectors.T, topic[:, None] == topic
    return cosines[same & ~np.eye(len(topic), dtype=bool)].mean() - cosines[~same].mean()


def test_the_default_recipe_learns_meaning_and_spelling(tiny, tiny_run, corpus):
    assert topic_gap(tiny) > 0.2 > 2 * topic_gap(untrained(tiny))
    assert [row[0][0] for row in tiny.most_similar(["orchesrta", "motorwy"])] == [
        "orchestra",
        "motorway",
    ]
    assert b"held_out/typos" in next(tiny_run.glob("tensorboard/network/*")).read_bytes()
    assert json.loads((tiny_run / "run.json").read_text())["files"] == corpus.files


def test_held_out_scores_expose_a_collapsed_model(tiny, corpus):
    saved = tiny.saved
    collapsed = jax.tree.map(lambda x: np.full_like(x, x.ndim == 1), saved.params)
    good, bad = (
        held_out_scores(Inference(saved.config, saved.alphabet, p), corpus, "en")
        for p in (saved.params, collapsed)
    )
    assert good["typos"] > 0.6 > 0.2 > bad["typos"]


def test_blocks_cover_the_corpus_once_apart_from_the_held_out():
    Path("a.txt").write_text(" ".join(f"w{n}" for n in range(64 * 300)))
    corpus = load_corpus(DataConfig(("a.txt",)), "en")
    trained, held = corpus.training_blocks(0, 297)[0], corpus.held_out_blocks()[0]
    assert sorted(np.concatenate([trained, held]).ravel()) == list(range(64 * 300))
    assert not np.isin(corpus.training_blocks(297, 1000)[0], held).any()


def test_a_corpus_is_its_words_whatever_the_file():
    Path("a.txt").write_text("One\n\ntwo three\n")
    Path("b.csv").write_text("id,body\n1,one\n2,\n3,TWO three")
    plain, table = (
        load_corpus(d, "en") for d in (DataConfig(("a.txt",)), DataConfig(("b.csv",), "body"))
    )
    assert list(plain.lines()) == [["one"], ["two", "three"]]
    assert plain.fingerprint == table.fingerprint
    Path("a.txt").write_text("One\n\ntwo thre3\n")
    assert list(load_corpus(DataConfig(("a.txt",)), "en").lines())[1] == ["two", "thre3"]


def test_each_noisy_word_knows_the_clean_words_it_came_from(corpus, targets):
    config = override(CONFIG, {"noise.typing": 0, "noise.character": 1, "train.lone_share": 0})
    batch = Sampler(corpus, corpus.vocabulary, targets.numbers, ALPHABET, config).group(0, 0)
    clean, seen = corpus.vocabulary.words(np.arange(30)), {"whole": 0, "merged": 0}
    for row in range(8):
        codes, lengths = (x[row] for x in batch.inputs.spellings)
        for step, spelling in enumerate(np.split(codes >> 8, np.cumsum(lengths))[:-1]):
            word, (first, last) = (
                "".join(map(chr, spelling)),
                (clean[i] for i in batch.sources[row, step]),
            )
            if word in clean:
                assert (word, *batch.shares[row, step]) == (first, 1, 0)
                seen["whole"] += 1
            elif word == first + last:
                assert batch.shares[row, step].tolist() == [1, 1]
                seen["merged"] += 1
    assert seen["whole"] > 50
    assert seen["merged"] > 0


def hand_made_examples():
    word = np.array([[0, 1, 0, 2, 3, 0], [4, 1, 5, 0, 0, 0]])
    passage = np.array([[1, 1, 1, 1, 1, 2], [3, 3, 3, 0, 0, 0]])
    shares = np.broadcast_to(np.float32([1, 0]), (2, 6, 2))
    vectors = np.random.default_rng(1).standard_normal((2, 6, 5), np.float32)
    real = list(zip(*np.nonzero(passage), strict=True))
    return (
        vectors,
        Examples(Batch(None, passage), np.stack([word, word], -1), shares),
        word,
        passage,
        real,
    )


def cos(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_window_loss_is_the_2016_formula():
    vectors, examples, word, passage, real = hand_made_examples()
    expected = []
    for i in real:
        is_near = {j: j[0] == i[0] and abs(j[1] - i[1]) <= 2 for j in real}
        window = [j for j in real if is_near[j] and j != i and passage[j] == passage[i]]
        negatives = [j for j in real if not is_near[j] and word[j] != word[i]]
        near = sum(np.exp(-cos(vectors[i], vectors[j])) for j in window) or 1
        expected.append(
            np.log(near) + np.log(sum(np.exp(cos(vectors[i], vectors[j])) for j in negatives))
        )
    found = objectives.window_loss(vectors, examples, None, override(CONFIG, {"train.window": 2}))
    assert found == pytest.approx(np.mean(expected), rel=1e-5)


@pytest.mark.parametrize(("cap", "stride"), [(100, 1), (4, 3)])
def test_target_loss_with_capped_negatives_that_are_never_the_target(cap, stride):
    vectors, examples, word, _, real = hand_made_examples()
    table = np.random.default_rng(2).standard_normal((6, 5), np.float32)
    pool = [word[j] for j in real if (j[0] * 6 + j[1]) % stride == 0]
    expected = []
    for i in real:
        logits = [
            10 * cos(vectors[i], table[w]) for w in [word[i], *(w for w in pool if w != word[i])]
        ]
        contrast = np.logaddexp.reduce(logits) - logits[0]
        expected.append(
            np.sum((vectors[i] - table[word[i]]) ** 2) + CONFIG.train.contrast * contrast
        )
    config = override(CONFIG, {"train.negatives": cap})
    found = objectives.target_loss(vectors, examples, jax.numpy.asarray(table), config)
    assert found == pytest.approx(np.mean(expected), rel=1e-5)


def test_choice_loss_is_the_cross_entropy_over_the_whole_table():
    vectors, examples, word, _, real = hand_made_examples()
    table = np.random.default_rng(2).standard_normal((6, 5), np.float32)
    logits = {i: [25 * cos(vectors[i], row) for row in table] for i in real}
    expected = [np.logaddexp.reduce(logits[i]) - logits[i][word[i]] for i in real]
    found = objectives.choice_loss(vectors, examples, jax.numpy.asarray(table), CONFIG)
    assert found == pytest.approx(np.mean(expected), rel=1e-5)


def test_the_learnt_spelling_code_finds_more_words_than_a_random_one(english):
    words = english.words[:1500]
    Path("words.txt").write_text("\n".join(words))
    corpus = load_corpus(DataConfig(("words.txt",)), "en")
    typos = rove_jax.add_noise(words, 1.0, kind="spelling", seed=7)

    def found(budget):
        settings = {"model.dim": 64, "targets.spelling_words": budget, "workdir": f"run{budget}"}
        config, devices = override(CONFIG, settings), Devices(jax.devices()[:1])
        stage = spelling_stage(
            corpus, corpus.vocabulary, np.arange(1500), ALPHABET, config, devices
        )
        rows = run_stage(stage, RunFolder(config), devices, config.train).params["rows"]
        clean, noisy = (spelling_vectors(w, rows, ALPHABET, config) for w in (words, typos))
        return np.mean((noisy @ clean.T).argmax(axis=1) == np.arange(1500))

    assert found(15_000) > found(0) + 0.05


@pytest.mark.parametrize("word_path", [True, False])
def test_principal_axes_decorrelate_the_words_and_change_no_cosine(tiny, word_path):
    config = dataclasses.replace(tiny.saved.config, word_path=word_path)
    params = jax.tree.map(lambda x: np.array(x) + 0.01, initial_params(config, 26, 0))
    saved = dataclasses.replace(tiny.saved, config=config, alphabet=ALPHABET, params=params)
    before, after = rove_jax.Embedder(saved), rove_jax.Embedder(with_principal_axes(saved))
    texts = [*topical_lines(5), "an unseen text", "x"]
    old, new = before.encode(texts, normalize=True), after.encode(texts, normalize=True)
    np.testing.assert_allclose(new @ new.T, old @ old.T, atol=1e-5)
    weights = np.array(list(saved.word_counts.values())) ** 0.6
    old, new = (np.cov(m.encode(tiny.words).T, aweights=weights) for m in (before, after))
    np.testing.assert_allclose(new, np.diag(np.linalg.eigvalsh(old)[::-1]), atol=1e-5)


@pytest.mark.parametrize("kind", ["skipgram", "targets", "window"])
def test_one_and_four_devices_give_the_same_loss_and_update(corpus, targets, kind):
    config = override(CONFIG, PAPER_RECIPE | TINY) if kind == "window" else CONFIG
    outcomes = []
    for devices in (Devices(jax.devices()[:1]), Devices()):
        if kind == "skipgram":
            stage = skipgram_stage(corpus, np.arange(30), config, devices)
        else:
            params = initial_params(config.model, len(ALPHABET), 0)
            stage = network_stage(corpus, targets, ALPHABET, params, config, devices)
        state = devices.replicate(stage.initial_state())
        for step in range(2):
            batch = stage.batch(step)
            state, loss = stage.update(state, batch, step)
        assert len(jax.tree.leaves(batch)[0].sharding.device_set) == devices.count
        outcomes.append(jax.tree.leaves((loss, state)))
    for one, four in zip(*outcomes, strict=True):
        np.testing.assert_allclose(one, four, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_step_lowers_for_accelerators(corpus, targets, platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: {"cuda": "gpu"}.get(platform, platform))
    config = override(CONFIG, {"model.precision": "bfloat16"})
    params = initial_params(config.model, len(ALPHABET), 0)
    batch = Sampler(corpus, corpus.vocabulary, targets.numbers, ALPHABET, config).group(0, 0)
    arguments = (State(params, optimizer(config).init(params)), batch, targets.vectors, 0, 0.1)
    step = make_step(config, len(ALPHABET), Devices())
    text = step.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    assert "bf16" in text
    assert "aliasing_output" in text or "buffer_donor" in text


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_steps_along_the_nearest_orthogonal_matrix(shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32) * np.geomspace(1, 9, shape[1])
    left, _, right = np.linalg.svd(x, full_matrices=False)
    step = np.asarray(orthogonalized(x, "float32"))
    assert cos(step.ravel(), (left @ right).ravel()) > 0.97
    assert step.std() == pytest.approx(0.2, rel=0.2)


def test_a_finished_run_repeats_unchanged_and_extends(train, tiny, tiny_run):
    shutil.copytree(tiny_run, "run")
    assert "->" in train()
    assert same_weights(rove_jax.load("run"), tiny)
    train("--config.train.words=5e4")
    assert rove_jax.load("run").saved.training["words"] == 512 * 98
    assert not same_weights(rove_jax.load("run"), tiny)


def test_another_run_or_corpus_is_refused_and_nothing_changes(train, tiny, tiny_run):
    shutil.copytree(tiny_run, "run")
    assert "seed was 0 and is now 1" in train("--config.seed=1", fails=True)
    Path("edited.txt").write_text("other words")
    assert "corpus has changed" in train(corpus="edited.txt", fails=True)
    assert same_weights(rove_jax.load("run"), tiny)
    assert "other than a run" in train("--workdir=.", fails=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config.model.encodr=cnn"], "Did you mean model.encoder"),
        (["--config.model.encoder=gru"], "one of bisru"),
        (["--config.train.words=-1"], "at least 0"),
        (["--config.model.dim=1.5"], "whole number"),
        (["--config.train.batch_rows=6"], "multiple of 4"),
        (["--config.train.objective=window"], "lone_share=0"),
        (["--encoding=klingon"], "Unknown encoding"),
        (["--config=nothing.py"], "No config file"),
        (["--corpus=missing.txt"], "missing.txt matches no files"),
        (["--corpus=not_a_data_set"], "not_a_data_set matches no files"),
    ],
)
def test_bad_settings_are_refused_before_any_work(train, flags, message):
    assert message in train(*flags, fails=True)
    assert not Path("run/run.json").exists()


def test_an_empty_corpus_is_named(train):
    Path("blank.txt").write_text("\n \n")
    assert "blank.txt is empty" in train(corpus="blank.txt", fails=True)


def test_a_stray_argument_is_rejected(train):
    with pytest.raises(SystemExit, match="2"):
        train("--config.model.word_path", "False")


def test_every_config_loads_and_only_quickstart_writes_outside_runs():
    configs = {name: read_config(name) for name in named_configs()}
    assert [n for n, config in configs.items() if config.workdir != f"runs/{n}"] == ["quickstart"]
    assert configs["paper_2016"].model.encoder_layers == 3


def test_a_corpus_smaller_than_a_batch_and_the_papers_recipe():
    settings = PAPER_RECIPE | TINY | {"train.words": 2000, "model.encoder": "lstm"}
    for config in (settings, TINY | {"train.words": 2000}):
        model = rove_jax.train(iter(["one", "two words"]), config=config)
        assert set(model.words) == {"one", "two", "words"}
        assert -1 < model.similarity("one", "two") < 1
    assert not list(Path().iterdir())


def test_a_teacher_gives_the_meaning_even_of_words_outside_the_corpus():
    # These groups cut across the corpus's topics, so only the teacher knows them.
    groups = [
        [topic[i] for topic in TOPICS] + [extra]
        for i, extra in enumerate(["zebra", "quartz", "jigsaw"])
    ]
    vectors = np.repeat(np.eye(3, 5), 4, axis=0)
    write_word2vec(
        "teacher.txt", [word.title() for group in groups for word in group], vectors, binary=False
    )
    model = rove_jax.train(topical_lines(), config=TINY | {"targets.teacher": "teacher.txt"})
    assert topic_gap(model, groups) > 0.3


def test_new_letters_change_no_vector(tiny):
    grown = rove_jax.Embedder(with_alphabet(tiny.saved, tiny.saved.alphabet + "жук"))
    text = "apple lemon жук ж"
    np.testing.assert_allclose(grown.encode(text), tiny.encode(text), atol=1e-6)


def test_continuing_learns_a_new_script_and_keeps_the_old(tiny):
    topics = [
        ["жук", "муха", "пчела", "оса", "комар"],
        ["нож", "вилка", "ложка", "чашка", "блюдце"],
    ]
    model = rove_jax.train(
        topical_lines(600, topics),
        init_from=tiny,
        config={"train.words": 80_000, "train.batch_rows": 8},
    )
    assert set("жук") < set(model.saved.alphabet)
    assert topic_gap(model, topics) > 0.1 > topic_gap(tiny, topics)
    kept = np.sum(
        model.encode(tiny.words, normalize=True) * tiny.encode(tiny.words, normalize=True), axis=1
    )
    assert kept.mean() > 0.9
    assert dataclasses.asdict(model.saved.config) == dataclasses.asdict(tiny.saved.config)


def test_one_string_is_not_a_corpus():
    with pytest.raises(RoveError, match="not one string"):
        rove_jax.train("corpus.txt")
