"""A whole run: its inputs, its stages and its saved model."""

import dataclasses
import hashlib
import time
from pathlib import Path
from typing import Any

from rove_jax.config import Config, override
from rove_jax.io.cache import cache_folder
from rove_jax.model.network import Sizes, initial_params
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.model_folder import read_model, without_paths
from rove_jax.serving.saved import SavedModel
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.languages import UNSPACED, language
from rove_jax.text.rules import TextRules, text_rules
from rove_jax.training.continuing import shaped_like, with_alphabet
from rove_jax.training.data import word_list
from rove_jax.training.data.corpus import Corpus, load_corpus
from rove_jax.training.data.entries import corpus_words
from rove_jax.training.data.held_out import beside_tfidf, held_out_scores
from rove_jax.training.data.teacher import SentenceTeacher, is_sentence_teacher, read_word_teacher
from rove_jax.training.engine.cluster import refuse_lone_host
from rove_jax.training.engine.devices import Devices, describe_devices
from rove_jax.training.engine.loop import Stage, run_stage, say
from rove_jax.training.engine.run_folder import RunFolder
from rove_jax.training.engine.sizing import with_batch_rows
from rove_jax.training.lexicon_run import LexiconRun, Teacher
from rove_jax.training.recipes.window import window_stage
from rove_jax.training.reuse import Reuse


def rules_for(config: Config, base: SavedModel | None) -> TextRules:
    """A network that goes on learning keeps its text rules."""
    is_continued = base is not None and base.config.lexicon == config.model.lexicon
    return base.rules if base and is_continued else text_rules(config.language)


def run_training(
    config: Config,
    corpus: Corpus | None = None,
    teacher_cache: Path | None = None,
    reuse: Reuse | None = None,
) -> SavedModel:
    """Trains, resumes or extends the run in `config.workdir`, and saves its model there."""
    refuse_lone_host()
    say(describe_devices())
    devices, started = Devices(), time.monotonic()
    config = with_batch_rows(config, devices)
    base = read_model(config.init_from) if config.init_from else None
    config = shaped_like(base, config) if base else config
    config = config if corpus else _with_corpus(config)
    run, rules = RunFolder(config), rules_for(config, base)
    trained: dict[str, Any] = {}
    if config.language in UNSPACED:
        say(f"Warning: {config.language!r} text needs spaces put between its words.")

    def take(stage: Stage) -> Any:
        state = run_stage(stage, run, devices, config.train)
        trained["words"] = run.last_step(stage.name) * stage.words_a_step
        return state

    with run.claimed():
        teacher = _read_teacher(config, rules, teacher_cache or cache_folder("teachers"))
        corpus = corpus or load_corpus(config.data, config.language, rules)
        say(f"Corpus: {len(corpus):,} words, {len(corpus.vocabulary):,} distinct")
        trained["words"] = len(corpus)
        counts, known = corpus.vocabulary.character_counts(), base.alphabet if base else ""
        alphabet = choose_alphabet(counts, config.model.alphabet_size, known)[:255]
        run.record(
            corpus, {"teacher": _digest(teacher), "init_from": base.fingerprint if base else ""}
        )
        if config.model.lexicon:
            stages = LexiconRun(
                config, corpus, rules, alphabet, teacher, base, devices, take, reuse or Reuse()
            )
            model, held_out = stages.train(), stages.held_out
        else:
            model = _untrained(config, corpus, rules, alphabet, base)
            stage = _scored(window_stage(corpus, alphabet, model.params, config), model, corpus)
            model = dataclasses.replace(model, params=take(stage).params)
            held_out = list(map(" ".join, _held_out_passages(corpus)))
        judge = teacher if isinstance(teacher, SentenceTeacher) else None
        trained["held_out"] = beside_tfidf(Embedder(model), held_out, judge)
        training = {"config": dataclasses.asdict(config), **trained, "files": corpus.files}
        model = dataclasses.replace(model, training=without_paths(training))
        run.save_model(model)
    say(f"Trained on {trained['words']:,} words in {time.monotonic() - started:.0f} s")
    return model


def _with_corpus(config: Config) -> Config:
    """A sentence teacher can make do with the word list, where there is no other text."""
    teacher = config.targets.teacher
    has_text = config.data.corpus or language(config.language).corpus
    if has_text or config.init_from or not (teacher and is_sentence_teacher(teacher)):
        return config
    say("There is no corpus, so the texts are random words of wordfreq's list.")
    return override(config, {"data.corpus": word_list.NAME})


def _untrained(
    config: Config, corpus: Corpus, rules: TextRules, alphabet: str, base: SavedModel | None
) -> SavedModel:
    """A network without a lexicon, as this run starts it."""
    words = corpus_words(corpus.vocabulary, config)[1].words
    if base:
        params, words = (
            with_alphabet(base, alphabet).params,
            list(dict.fromkeys(base.words + words)),
        )
    else:
        params = initial_params(config.model, Sizes(len(alphabet)), config.seed)
    return SavedModel(rules, config.model, alphabet, params, words, None, {})


def _held_out_passages(corpus: Corpus) -> list[list[str]]:
    return list(map(corpus.vocabulary.words, corpus.held_out_blocks()[0]))


def _scored(stage: Stage, model: SavedModel, corpus: Corpus) -> Stage:
    passages = _held_out_passages(corpus)

    def score(state: Any) -> dict[str, float]:
        return held_out_scores(Embedder(dataclasses.replace(model, params=state.params)), passages)

    return dataclasses.replace(stage, score=score)


def _read_teacher(config: Config, rules: TextRules, cache: Path) -> Teacher:
    name = config.targets.teacher
    if not name:
        return None
    if is_sentence_teacher(name):
        return SentenceTeacher(name, cache)
    return read_word_teacher(name, rules, config.targets.max_words)


def _digest(teacher: Teacher) -> str:
    if teacher is None or isinstance(teacher, SentenceTeacher):
        return teacher.identity if teacher else ""
    return hashlib.sha256("\n".join(teacher[0]).encode() + teacher[1].tobytes()).hexdigest()
