"""A whole run: corpus, word targets, network, saved model."""

import dataclasses
import functools
import hashlib
import math
import time
from pathlib import PurePath

import jax
import numpy as np

from rove_jax.config import Config, ModelConfig, override
from rove_jax.errors import RoveError
from rove_jax.model.network import Params, initial_params
from rove_jax.serving.inference import Inference
from rove_jax.serving.saved import RUN_MODEL, SavedModel, read_model, write_model
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.tokenize import is_plain_word
from rove_jax.training import targets as word_targets
from rove_jax.training.axes import with_principal_axes
from rove_jax.training.continuing import with_alphabet
from rove_jax.training.data.batches import Sampler
from rove_jax.training.data.corpus import BLOCK_WORDS, Corpus, Vocabulary, load_corpus
from rove_jax.training.engine.devices import (
    Devices,
    describe_devices,
    on_any_host,
    refuse_lone_host,
)
from rove_jax.training.engine.loop import Stage, run_stage, say
from rove_jax.training.engine.optimizers import learning_rate, optimizer
from rove_jax.training.engine.run_folder import RunFolder
from rove_jax.training.engine.step import State, make_step
from rove_jax.training.held_out import held_out_scores
from rove_jax.training.recipes.skipgram import learn_meanings
from rove_jax.training.recipes.spelling import spelling_stage, spelling_vectors
from rove_jax.training.targets import Targets

_NEIGHBOUR_WORDS = 40_000
_CONTINUING_RATE = 0.3


def run_training(config: Config, corpus: Corpus | None = None) -> SavedModel:
    """Trains, resumes or extends the run in `config.workdir`, and saves its model there."""
    refuse_lone_host()
    say(describe_devices())
    devices, started = Devices(), time.monotonic()
    if config.train.batch_rows % devices.count:
        raise RoveError(
            f"{devices.count} devices cannot share {config.train.batch_rows} rows. Set "
            f"train.batch_rows to a multiple of {devices.count}, such as {64 * devices.count}."
        )
    base = read_model(config.init_from) if config.init_from else None
    run = RunFolder(_shaped_like(base, config) if base else config)
    config = run.config
    with run.claimed():
        teacher = word_targets.read_teacher(config) if config.targets.teacher else None
        corpus = corpus or load_corpus(config.data, config.language)
        run.record(
            corpus, {"teacher": _digest(teacher), "init_from": _digest(base and base.params)}
        )
        say(f"Corpus: {len(corpus):,} words, {len(corpus.vocabulary):,} distinct")
        counts, known = corpus.vocabulary.character_counts(), base.alphabet if base else ""
        alphabet = choose_alphabet(counts, config.model.alphabet_size, known)[:255]

        targets = None
        if config.train.objective == "targets":
            targets = _learn_targets(corpus, teacher, alphabet, config, run, devices)
        if base:
            targets = targets and word_targets.continued_targets(targets, base)
            params = with_alphabet(base, alphabet).params
        else:
            params = initial_params(config.model, len(alphabet), config.seed)

        stage = network_stage(corpus, targets, alphabet, params, config, devices)
        state = run_stage(stage, run, devices, config.train)
        training = {
            "config": dataclasses.asdict(config),
            "words": run.last_step(stage.name) * stage.words_a_step,
            "files": [{**file, "path": PurePath(file["path"]).name} for file in corpus.files],
        }
        words = _neighbour_words(targets.vocabulary if targets else corpus.vocabulary)
        model = SavedModel(config.language, config.model, alphabet, state.params, words, training)
        # A continued model stays in the space of the one that it began as.
        if config.train.align_axes and not base:
            model = with_principal_axes(model)
        if run.writes:
            write_model(model, run.path / RUN_MODEL)
        on_any_host(False)
    say(f"Trained on {training['words']:,} words in {time.monotonic() - started:.0f} s")
    return model


def _learn_targets(
    corpus: Corpus,
    teacher: tuple[list[str], np.ndarray] | None,
    alphabet: str,
    config: Config,
    run: RunFolder,
    devices: Devices,
) -> Targets:
    vocabulary = corpus.vocabulary
    if teacher:
        words, meanings = teacher
        vocabulary, numbers = word_targets.numbered(vocabulary, words, np.ones(len(words), int))
    else:
        numbers, meanings = learn_meanings(corpus, config, run, devices)
    stage = spelling_stage(corpus, vocabulary, numbers, alphabet, config, devices)
    rows = run_stage(stage, run, devices, config.train).params["rows"]
    spellings = spelling_vectors(vocabulary.words(numbers), rows, alphabet, config)
    return word_targets.make_targets(vocabulary, numbers, meanings, spellings, config)


def network_stage(
    corpus: Corpus,
    targets: Targets | None,
    alphabet: str,
    params: Params,
    config: Config,
    devices: Devices,
) -> Stage:
    rows = config.train.batch_rows
    budget = config.train.words or min(max(30 * len(corpus), 200_000), 5_000_000)
    steps = math.ceil(budget / (rows * BLOCK_WORDS))
    peak = config.train.learning_rate * (_CONTINUING_RATE if config.init_from else 1)
    vocabulary = targets.vocabulary if targets else corpus.vocabulary
    numbers = targets.numbers if targets else np.arange(len(vocabulary))
    sampler = Sampler(corpus, vocabulary, numbers, alphabet, config)
    table = devices.replicate(targets.vectors if targets else np.zeros((1, 1), np.float32))
    step_function = make_step(config, len(alphabet), devices)
    return Stage(
        name="network",
        steps=steps,
        words_a_step=rows * BLOCK_WORDS,
        initial_state=lambda: State(params, optimizer(config).init(params)),
        batch=lambda step: devices.batch(functools.partial(sampler.group, step), rows),
        update=lambda state, batch, step: step_function(
            state, batch, table, np.int32(step), np.float32(learning_rate(step, steps, peak))
        ),
        score=lambda state: held_out_scores(
            Inference(config.model, alphabet, state.params), corpus, config.language
        ),
    )


def _shaped_like(base: SavedModel, config: Config) -> Config:
    if config.model not in (ModelConfig(), base.config) or config.language != base.language:
        raise RoveError(
            f"init_from={config.init_from} fixes the network and the language. Leave model.* "
            f"unset, and set language={base.language}."
        )
    return override(config, {"model": dataclasses.asdict(base.config)})


def _digest(tree: object) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(leaf.encode() if isinstance(leaf, str) else leaf.tobytes())
    return digest.hexdigest()


def _neighbour_words(vocabulary: Vocabulary) -> dict[str, int]:
    """Words of letters that are common enough not to be the corpus's own typing errors."""
    floor = min(5, round(vocabulary.counts.sum() ** 0.5 / 100))
    numbers = vocabulary.commonest(2 * _NEIGHBOUR_WORDS)
    numbers = numbers[vocabulary.counts[numbers] >= floor]
    pairs = zip(vocabulary.words(numbers), vocabulary.counts[numbers].tolist(), strict=True)
    return dict([pair for pair in pairs if is_plain_word(pair[0])][:_NEIGHBOUR_WORDS])
