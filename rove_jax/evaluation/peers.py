"""Other libraries' models as baselines. Each imports its library, from the `baselines` extra.

A `source` is a file of vectors to load, or the text to train on.
"""

import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.config import DataConfig
from rove_jax.errors import RoveError
from rove_jax.evaluation.spell_checker import DICTIONARY_WORDS, SpellChecker
from rove_jax.evaluation.vectors import Encoder
from rove_jax.evaluation.word_means import MeanOfWords
from rove_jax.io.cache import cache_key, cached
from rove_jax.io.vectors import read_vectors
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import normalize_words
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.data.teacher import load_sentence_model

CORPUS_CHECKER = "SymSpell on the corpus"
_PAIRS_AT_ONCE = 10_000_000
EPOCHS = 5
_SKIP_GRAM = {"sg": 1, "vector_size": 256, "min_count": 5}


def minilm(language: str) -> str:
    name = "all-MiniLM-L6-v2" if language == "en" else "paraphrase-multilingual-MiniLM-L12-v2"
    return f"sentence-transformers/{name}"


def _stemmer(language: str) -> Callable[[str], str]:
    """As in the paper, word2vec sees Turkish stems and Russian lemmas."""
    if language == "tr":
        import snowballstemmer

        return functools.cache(snowballstemmer.stemmer("turkish").stemWord)
    if language == "ru":
        import pymorphy3

        analyzer = pymorphy3.MorphAnalyzer()
        return functools.cache(lambda word: analyzer.parse(word)[0].normal_form)
    return str


def _trained(
    kind: Any, data: DataConfig, language: str, stem: Callable[[str], str], epochs: int
) -> Any:
    """A gensim model's word vectors, trained once for each corpus."""
    corpus, usual = load_corpus(data, language), _SKIP_GRAM | {"epochs": epochs}

    def build(folder: Path) -> None:
        print(f"Training {kind.__name__} on {len(corpus):,} words, once", file=sys.stderr)
        with (folder / "text").open("w", encoding="utf-8") as text:
            text.writelines(" ".join(map(stem, line)) + "\n" for line in corpus.lines())
        settings = usual | {"min_count": 1} if len(corpus) < 100_000 else usual
        model = kind(corpus_file=str(folder / "text"), workers=os.cpu_count(), **settings)
        print(f"Its epochs took {model.total_train_time:.0f} s", file=sys.stderr)
        model.wv.save(str(folder / "vectors"))
        (folder / "text").unlink()

    from gensim.models import KeyedVectors

    folder = cached(
        "baselines", cache_key(kind.__name__, language, corpus.fingerprint, usual), build
    )
    return KeyedVectors.load(str(folder / "vectors"), mmap="r")


def word2vec(source: str | DataConfig, language: str, epochs: int = EPOCHS) -> Encoder:
    """A word that it does not know is left out. A loaded table may hold words or their stems."""
    stem = _stemmer(language)
    table: Any = {}
    if isinstance(source, str):
        for word, vector in read_vectors(source):
            table.setdefault(word, vector)
        zero = np.zeros_like(vector)
    else:
        from gensim.models import Word2Vec

        table = _trained(Word2Vec, source, language, stem, epochs)
        zero = np.zeros(table.vector_size, np.float32)

    def look_up(word: str) -> np.ndarray:
        keys = (word, word.capitalize(), stem(word)) if isinstance(source, str) else (stem(word),)
        return next((table[key] for key in keys if key in table), zero)

    return MeanOfWords(lambda words: np.stack(list(map(look_up, words))), language)


def fasttext(source: str | DataConfig, language: str, epochs: int = EPOCHS) -> Encoder:
    from gensim.models.fasttext import FastText, load_facebook_vectors

    if isinstance(source, DataConfig):
        table = _trained(FastText, source, language, str, epochs)
    else:
        try:
            table = load_facebook_vectors(source)
        except (NotImplementedError, AssertionError, EOFError) as error:
            raise RoveError(
                f"{source} is not a fastText .bin model. For a .vec file, use word2vec:FILE."
            ) from error
    return MeanOfWords(lambda words: table[words], language)


def corpus_checker(data: DataConfig, language: str) -> SpellChecker:
    """SymSpell with the corpus's own words as its dictionary."""
    vocabulary, rules = load_corpus(data, language).vocabulary, text_rules(language)
    numbers = vocabulary.commonest(DICTIONARY_WORDS, min_count=5)
    counts = zip(vocabulary.words(numbers), vocabulary.counts[numbers].tolist(), strict=True)
    return SpellChecker(CORPUS_CHECKER, counts, lambda word: normalize_words([word], rules)[0])


class WordLlama:
    """The 256-wide model that comes inside its package."""

    def __init__(self) -> None:
        # Unless logging is set up already, the import turns on every library's INFO messages.
        logging.basicConfig()
        import wordllama

        # It finds the tokeniser that it ships only if its own folder is named as the cache.
        folder = Path(wordllama.__file__).parent
        self._model = wordllama.WordLlama.load(cache_dir=folder, disable_download=True)

    def encode(self, texts: list[str]) -> np.ndarray:
        return self._model.embed(texts)


class Rapidfuzz:
    """By `token_set_ratio`, which matched better than `ratio`, `token_sort_ratio` and `WRatio`."""

    def __init__(self) -> None:
        from rapidfuzz import fuzz, process, utils

        self._scores = functools.partial(
            process.cdist, scorer=fuzz.token_set_ratio, processor=utils.default_process, workers=-1
        )

    def nearest(self, queries: list[str], candidates: list[str]) -> np.ndarray:
        size = _PAIRS_AT_ONCE // len(candidates) + 1
        blocks = (queries[start : start + size] for start in range(0, len(queries), size))
        return np.concatenate([self._scores(block, candidates).argmax(axis=1) for block in blocks])


def model2vec(name: str, language: str) -> Encoder:
    """The named model or, with no name, one distilled here from MiniLM."""
    from model2vec import StaticModel

    def build(folder: Path) -> None:
        from model2vec.distill import distill

        distill(minilm(language), pca_dims=256).save_pretrained(folder)

    return StaticModel.from_pretrained(
        name or cached("baselines", cache_key("model2vec", minilm(language)), build)
    )


def sentence_transformer(name: str, language: str) -> Any:
    return load_sentence_model(name or minilm(language))
