"""Other libraries' models as baselines. Each imports its library, from the `baselines` extra.

Every builder takes the text after the colon in its name, the language, and the corpus if needed.
"""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rove_jax.config import DataConfig
from rove_jax.errors import RoveError
from rove_jax.evaluation.baselines import MeanOfWords, WordVectors
from rove_jax.evaluation.tasks import Encoder
from rove_jax.io.cache import cache_key, cached
from rove_jax.io.vectors import read_vectors
from rove_jax.text.tokenize import is_plain_word
from rove_jax.training.data.corpus import load_corpus

_SKIP_GRAM = {"sg": 1, "vector_size": 256, "epochs": 5, "min_count": 5}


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


def _trained(kind: Any, data: DataConfig, language: str, stem: Callable[[str], str]) -> Any:
    """A gensim model's word vectors, trained once for each corpus."""
    corpus = load_corpus(data, language)

    def build(folder: Path) -> None:
        print(f"Training {kind.__name__} on {len(corpus):,} words, once", file=sys.stderr)
        with (folder / "text").open("w", encoding="utf-8") as text:
            text.writelines(" ".join(map(stem, line)) + "\n" for line in corpus.lines())
        settings = _SKIP_GRAM | {"min_count": 1} if len(corpus) < 100_000 else _SKIP_GRAM
        model = kind(corpus_file=str(folder / "text"), workers=os.cpu_count(), **settings)
        print(f"Its epochs took {model.total_train_time:.0f} s", file=sys.stderr)
        model.wv.save(str(folder / "vectors"))
        (folder / "text").unlink()

    from gensim.models import KeyedVectors

    folder = cached(
        "baselines", cache_key(kind.__name__, language, corpus.fingerprint, _SKIP_GRAM), build
    )
    return KeyedVectors.load(str(folder / "vectors"), mmap="r")


def word2vec(path: str, language: str, data: DataConfig) -> Encoder:
    """A word that it does not know is left out. A loaded table may hold words or their stems."""
    stem = _stemmer(language)
    table: Any = {}
    if path:
        for word, vector in read_vectors(path):
            table.setdefault(word, vector)
        zero = np.zeros_like(vector)
    else:
        from gensim.models import Word2Vec

        table = _trained(Word2Vec, data, language, stem)
        zero = np.zeros(table.vector_size, np.float32)

    def look_up(word: str) -> np.ndarray:
        keys = (word, word.capitalize(), stem(word)) if path else (stem(word),)
        return next((table[key] for key in keys if key in table), zero)

    return MeanOfWords(lambda words: np.stack(list(map(look_up, words))), language)


@functools.lru_cache(maxsize=1)
def _fasttext_vectors(path: str, language: str, data: DataConfig) -> WordVectors:
    from gensim.models.fasttext import FastText, load_facebook_vectors

    try:
        table = load_facebook_vectors(path) if path else _trained(FastText, data, language, str)
    except (NotImplementedError, AssertionError, EOFError) as error:
        raise RoveError(
            f"{path} is not a fastText .bin model. For a .vec file, use word2vec:FILE."
        ) from error
    return lambda words: table[words]


def fasttext(path: str, language: str, data: DataConfig) -> Encoder:
    return MeanOfWords(_fasttext_vectors(path, language, data), language)


def symspell(path: str, language: str, data: DataConfig) -> Encoder:
    """fastText on each word's likeliest correction within two edits, from the corpus's words."""
    from symspellpy import SymSpell, Verbosity

    vocabulary, checker = load_corpus(data, language).vocabulary, SymSpell(2)
    numbers = vocabulary.commonest(100_000, min_count=5)
    for word, count in zip(
        vocabulary.words(numbers), vocabulary.counts[numbers].tolist(), strict=True
    ):
        if is_plain_word(word):
            checker.create_dictionary_entry(word, count)

    @functools.cache
    def correct(word: str) -> str:
        found = checker.lookup(word, Verbosity.TOP) if is_plain_word(word) else []
        return found[0].term if found else word

    vectors = _fasttext_vectors(path, language, data)
    return MeanOfWords(lambda words: vectors(list(map(correct, words))), language)


def model2vec(name: str, language: str, data: None) -> Encoder:
    """The named model or, with no name, one distilled here from MiniLM."""
    from model2vec import StaticModel

    def build(folder: Path) -> None:
        from model2vec.distill import distill

        distill(minilm(language), pca_dims=256).save_pretrained(folder)

    return StaticModel.from_pretrained(
        name or cached("baselines", cache_key("model2vec", minilm(language)), build)
    )


def sentence_transformer(name: str, language: str, data: None) -> Encoder:
    import torch
    from sentence_transformers import SentenceTransformer

    from rove_jax.model.products import uses_bfloat16

    dtype = torch.bfloat16 if uses_bfloat16("auto") else torch.float32
    return SentenceTransformer(name or minilm(language), model_kwargs={"dtype": dtype})
