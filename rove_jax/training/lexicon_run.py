"""The stages that make a network with a lexicon, in order."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rove_jax.config import Config, ModelConfig, override
from rove_jax.forward.lexicon import PLACEHOLDERS
from rove_jax.forward.operations import Params
from rove_jax.model.network import Sizes, initial_params
from rove_jax.serving.backend import backend_class
from rove_jax.serving.embedder import Embedder
from rove_jax.serving.inference import Inference
from rove_jax.serving.neighbors import unit
from rove_jax.serving.saved import Index, SavedModel, spell_words
from rove_jax.text.rules import TextRules
from rove_jax.training.continuing import joined_lexicon, with_alphabet
from rove_jax.training.data import entries as choosing
from rove_jax.training.data.corpus import Corpus
from rove_jax.training.data.entries import Entries
from rove_jax.training.data.held_out import held_out_scores
from rove_jax.training.data.sentences import sample_sentences
from rove_jax.training.data.slips import are_slips
from rove_jax.training.data.teacher import SentenceTeacher
from rove_jax.training.data.texts import Lessons, NoisySampler, Texts
from rove_jax.training.data.written import WrittenForms
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.loop import Stage
from rove_jax.training.recipes import skipgram, spelling
from rove_jax.training.recipes.context import context_sampler, context_stage
from rove_jax.training.recipes.meanings import (
    Axes,
    importance,
    meanings_stage,
    principal_axes,
    shared_rows,
)
from rove_jax.training.recipes.search_lists import search_lists
from rove_jax.training.reuse import Reuse

Teacher = SentenceTeacher | tuple[list[str], np.ndarray] | None

_MEANING_SHARE = 0.75  # of the vector's axes, at most
_WORD_WHITENING = 0.35
_AXES_POWER = 0.6  # Between counting each word once and as often as it occurs
_AXES_SENTENCES = 100_000
_HALF_TRUST = 10  # A skip-gram vector is trusted by half once its word has occurred this often.
_LONE_POWER = 0.7  # Lone words are drawn by their frequency to this power.
_MOST_HELD_OUT = 256  # sentences
_TEXTS_AT_ONCE = 20_000
_PLACEHOLDER_ROW = 0.1  # Small, but not so small that its direction is lost in rounding.
# Nothing before the context stage reads these settings, so any one value stands for all.
_CONTEXT_ALONE = {
    "workdir": "",
    "train.words": 0,
    "model.encoder": "none",
    "model.encoder_layers": 1,
}


@dataclasses.dataclass
class LexiconRun:
    config: Config
    corpus: Corpus
    rules: TextRules
    alphabet: str
    teacher: Teacher
    base: SavedModel | None
    devices: Devices
    run: Callable[[Stage], Any]  # takes a stage to its end, and returns its state
    reuse: Reuse

    def train(self) -> SavedModel:
        has_context = self.base is not None and self.base.index is not None
        if has_context and not self.config.train.words:
            # It would learn to leave the corpus's own typos unmended, and forget other text.
            return self._lexicon()
        inputs = self.corpus.fingerprint, override(self.config, _CONTEXT_ALONE)
        model, sampler, held_out = self.reuse("groundwork", inputs, self._groundwork)
        trust = self.config.targets.trust
        model = _trusting(model, -trust) if has_context else self._with_encoders(model)
        stage = context_stage(sampler, model, self._is_taught, self.config)

        def score(state: Any) -> dict[str, float]:
            return held_out_scores(Embedder(_with(model, state.params)), held_out)

        return _trusting(self._after(dataclasses.replace(stage, score=score), model), trust)

    def _groundwork(self) -> tuple[SavedModel, NoisySampler, list[list[str]]]:
        """All that context starts from: the model, its input, and the words of held-out texts."""
        model = self._lexicon()
        lessons, held_out = self._lessons(model)
        if self._is_taught:
            model = self._after(meanings_stage(lessons, model, self.config), model)
        return model, context_sampler(lessons, model, self.config), held_out

    def _lexicon(self) -> SavedModel:
        entries, vectors = self._word_vectors()
        language = self.config.language
        if self.base:
            is_slip = are_slips(entries, self._written)
            kept = np.flatnonzero(~is_slip & ~choosing.lacks_accents(entries, language))
            return self._continued(entries.at(kept), vectors[kept])
        inputs = language, entries.words, entries.frequencies.tobytes()
        kept = self.reuse("kept", inputs, lambda: choosing.without_misspellings(entries, language))
        return self._fresh(entries.at(kept), vectors[kept])

    def _with_encoders(self, model: SavedModel) -> SavedModel:
        config, sizes = self.config, Sizes.of(len(self.alphabet), model.params)
        sizes = sizes._replace(cues=min(sizes.entries, config.targets.max_cues))
        params = initial_params(config.model, sizes, config.seed) | model.params
        return dataclasses.replace(model, config=config.model, params=params)

    @property
    def _is_taught(self) -> bool:
        return isinstance(self.teacher, SentenceTeacher) and not self.base

    @property
    def _without_context(self) -> ModelConfig:
        return dataclasses.replace(self.config.model, encoder="none")

    @property
    def held_out(self) -> list[str]:
        """The sentences that the stages `meanings` and `context` leave out."""
        return self._sentences[: min(len(self._sentences) // 100, _MOST_HELD_OUT)]

    def _after(self, stage: Stage, model: SavedModel) -> SavedModel:
        return _with(model, self.run(stage).params)

    @functools.cached_property
    def _sentences(self) -> list[str]:
        lines = (source.lines() for source in self.corpus.sources)
        limit = self.config.targets.sentences
        inputs = self.corpus.fingerprint, limit
        return self.reuse("sentences", inputs, lambda: sample_sentences(lines, limit))

    @functools.cached_property
    def _written(self) -> WrittenForms:
        inputs = self._sentences, self.rules
        return self.reuse("written", inputs, lambda: WrittenForms(*inputs))

    def _for_teacher(self, words: list[str]) -> list[str]:
        return list(map(self._written, words)) if self.config.targets.as_written else words

    @functools.cached_property
    def _teachers_axes(self) -> Axes:
        assert isinstance(self.teacher, SentenceTeacher)
        vectors = self.teacher.vectors(self._sentences[:_AXES_SENTENCES])
        whitening = self.config.targets.whitening
        return principal_axes(vectors, np.ones(len(vectors)), self._width, whitening)

    @property
    def _width(self) -> int:
        return math.ceil(_MEANING_SHARE * self.config.model.dim)

    def _word_vectors(self) -> tuple[Entries, np.ndarray]:
        """The words of this run's teacher or corpus, with vectors of at most unit length."""
        settings, vocabulary = self.config.targets, self.corpus.vocabulary
        numbers, entries = choosing.corpus_words(vocabulary, self.config)
        if isinstance(self.teacher, SentenceTeacher):
            if settings.word_list and not self.base:
                entries = choosing.with_word_list(entries, self.rules, settings.max_words)
            choosing.require_words(entries, self.config)
            vectors = self.teacher.vectors(self._for_teacher(entries.words)).astype(np.float32)
            if not self.base:
                return entries, self._teachers_axes(vectors)
            trust = np.ones(len(vectors))
        elif self.teacher:
            order, entries = choosing.file_entries(self.teacher[0], vocabulary)
            vectors, trust = self.teacher[1][order], np.ones(len(order))
        else:
            choosing.require_words(entries, self.config)
            stage = skipgram.skipgram_stage(self.corpus, numbers, self.config, self.devices)
            vectors = skipgram.word_vectors(self.run(stage))
            trust = vocabulary.counts[numbers] / (vocabulary.counts[numbers] + _HALF_TRUST)
        weights = entries.frequencies**_AXES_POWER
        axes = principal_axes(vectors, weights, self._width, _WORD_WHITENING)
        return entries, axes(vectors) * trust[:, None].astype(np.float32)

    def _fresh(self, entries: Entries, vectors: np.ndarray) -> SavedModel:
        weights = importance(entries.frequencies, self.config.targets.rarity)
        lengths = np.linalg.norm(vectors, axis=1)
        return self._new_lexicon(entries, unit(vectors), weights * lengths)

    def _new_lexicon(self, entries: Entries, units: np.ndarray, weights: np.ndarray) -> SavedModel:
        config, first = self.config, len(PLACEHOLDERS)
        owners, row = shared_rows(units, entries.frequencies, config.targets.max_rows)
        size = first + len(entries.words)
        sizes = Sizes(len(self.alphabet), size, first + len(owners), units.shape[1])
        params = initial_params(self._without_context, sizes, config.seed)
        params["meanings"][:first] *= _PLACEHOLDER_ROW
        params["meanings"][first:] = units[owners]
        params["log_weights"][first:] = _log(weights)
        params |= self._spelling_code(entries.words, params)
        bags = spell_words(params, config.model, self.alphabet, entries.words).bag
        params["spelling"] = spelling.weighed_letters(
            params["spelling"], bags, entries.frequencies, config.targets.usual_letters
        )
        return self._indexed(params, entries, np.concatenate([np.arange(first), first + row]))

    def _continued(self, entries: Entries, vectors: np.ndarray) -> SavedModel:
        """The base's entries keep their rows. The corpus's other words are placed among them."""
        assert self.base is not None
        base = self.base
        joined, units, weights = joined_lexicon(base, entries, vectors, self.config.targets.rarity)
        if not base.index:
            return self._new_lexicon(joined, units, weights)
        added = slice(len(base.words) - len(PLACEHOLDERS), None)
        params = dict(with_alphabet(base, self.alphabet).params)
        if any(map(str.isalpha, self.alphabet[len(base.alphabet) :])):
            params |= self._spelling_code(entries.words, params, len(base.alphabet))
        new_rows = len(params["meanings"]) + np.arange(len(units[added]))
        for name, values in [("meanings", units[added]), ("log_weights", _log(weights[added]))]:
            params[name] = np.concatenate([params[name], values], dtype=np.float32)
        row = np.concatenate([base.index.row, new_rows])
        return self._indexed(params, joined, row)

    def _spelling_code(self, words: list[str], params: Params, known_letters: int = 0) -> Params:
        settings = (self.config, self.devices, known_letters)
        state = self.run(spelling.spelling_stage(words, self.alphabet, params, *settings))
        return {name: x for name, x in state.params.items() if name in spelling.WEIGHTS}

    def _indexed(self, params: Params, entries: Entries, row: np.ndarray) -> SavedModel:
        logs = np.log(entries.frequencies).astype(np.float32)
        lists = search_lists(entries.words, logs, self.alphabet, params, self.config)
        index = Index(np.pad(logs, (len(PLACEHOLDERS), 0)), row.astype(np.int32), *lists)
        words = [*PLACEHOLDERS, *entries.words]
        written = self._written.lost_letters(words) | (self.base.written if self.base else {})
        config = self.config.model if "output" in params else self._without_context
        network = self.rules, config, self.alphabet, params
        return SavedModel(*network, words, index, {}, written)

    def _lessons(self, model: SavedModel) -> tuple[Lessons, list[list[str]]]:
        """Sentences and lone entries with their targets, and the words of those held out."""
        assert model.index is not None
        sentences, rng = self._sentences, np.random.default_rng(self.config.seed)
        logs = model.index.log_frequency[len(PLACEHOLDERS) :].astype(np.float64)
        odds = np.exp(_LONE_POWER * logs)
        lone = rng.choice(len(odds), len(sentences) // 4, p=odds / odds.sum()) + len(PLACEHOLDERS)
        written = sentences + self._for_teacher([model.words[entry] for entry in lone.tolist()])
        texts = Texts(written, self.rules)
        if self._is_taught:
            assert isinstance(self.teacher, SentenceTeacher)
            parts = np.array_split(texts.kept, len(texts) // 200_000 + 1)
            vectors = (self.teacher.vectors([written[i] for i in part]) for part in parts)
            targets = np.concatenate([self._teachers_axes(part) for part in vectors])
        else:
            targets = self._own_targets(model, texts)
        held_out = len(self.held_out)
        order = rng.permutation(np.arange(held_out, len(texts)))
        return Lessons(texts, targets, order), texts.tokens(np.arange(held_out)).by_text()

    def _own_targets(self, model: SavedModel, texts: Texts) -> np.ndarray:
        """The meaning that the model gives each clean text before this run's context stage."""
        params = {**model.params, "spelling": np.zeros_like(model.params["spelling"])}
        model = dataclasses.replace(model, params=params)
        inference = Inference(model, backend_class(model, "numpy"))
        width = params["meanings"].shape[1]
        parts = np.array_split(np.arange(len(texts)), len(texts) // _TEXTS_AT_ONCE + 1)
        vectors = (inference.text_vectors(texts.tokens(part))[:, :width] for part in parts)
        return np.concatenate([unit(part).astype(np.float16) for part in vectors])


def _log(weights: np.ndarray) -> np.ndarray:
    """Finite even for a word whose vector is zero."""
    return np.log(weights + 1e-6)


def _trusting(model: SavedModel, logit: float) -> SavedModel:
    """Favours each word's own entry. Real text is cleaner than what the chooser learns from."""
    if "trust" not in model.params:
        return model
    layer = model.params["trust"]
    return _with(model, {"trust": {**layer, "bias": layer["bias"] + np.float32(logit)}})


def _with(model: SavedModel, params: Params) -> SavedModel:
    return dataclasses.replace(model, params=model.params | params)
