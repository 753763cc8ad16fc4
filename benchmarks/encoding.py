"""From strings to vectors with the shipped English model."""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import jax

import rove_jax
from benchmarks.text import paragraphs, sentences
from benchmarks.timing import Entry, available, race
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import tokenize

_model = functools.cache(rove_jax.load)


@functools.cache
def _fasttext() -> Any:
    """The usual 256-wide model of the corpus's words. Weights do not affect its speed."""
    import fasttext

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in paragraphs())
        file.flush()
        return fasttext.train_unsupervised(file.name, dim=256, epoch=0, thread=1, verbose=0)


@functools.cache
def _peer(name: str) -> Any:
    from rove_jax.evaluation import peers

    return getattr(peers, name)("", "en", None)


def _flops(texts: list[str]) -> float:
    """The products that the texts need if each distinct word is computed just once."""
    words, params = tokenize(texts, text_rules("en")).words, _model().saved.params
    sizes = {name: sum(x.size for x in jax.tree.leaves(layer)) for name, layer in params.items()}
    del sizes["ngrams"]  # That table is looked up, not multiplied.
    each_position = sizes.pop("encoder") + sizes.pop("output")
    return 2 * (each_position * len(words) + sum(sizes.values()) * len(set(words)))


def _contestants(texts: list[str], one_by_one: bool) -> dict[str, Entry]:
    def entry(encode: Callable[[Any], Any], part: list[str], flops: float = 0) -> Entry:
        return Entry(
            lambda: list(map(encode, part)) if one_by_one else encode(part), len(part), flops
        )

    def fasttext() -> Entry:
        encode = _fasttext().get_sentence_vector
        return Entry(lambda: list(map(encode, texts)), len(texts))

    # On a CPU, MiniLM would need minutes for all of them; its rate does not depend on how many.
    few = texts[:1500] if jax.default_backend() == "cpu" else texts
    return available(
        {
            "RoVe": lambda: entry(_model().encode, texts, 0 if one_by_one else _flops(texts)),
            "fastText": fasttext,
            "MiniLM": lambda: entry(
                functools.partial(_peer("sentence_transformer").encode, batch_size=64), few
            ),
            "model2vec": lambda: entry(_peer("model2vec").encode, texts),
        }
    )


def many_sentences(rounds: int) -> None:
    """RoVe keeps nothing between calls, so every round meets the sentences for the first time."""
    for level in (0, 0.05):
        texts = rove_jax.add_noise(sentences(100_000), level)
        race(
            f"encode, 100,000 sentences at {level:.0%} noise",
            "texts",
            _contestants(texts, False),
            rounds,
        )


def one_text(rounds: int) -> None:
    texts = [text for text in sentences(3000) if len(text) < 70][:100]
    race("encode, one short text a call", "texts", _contestants(texts, True), rounds)


def other_interfaces(rounds: int) -> None:
    model, texts = _model(), sentences(5000)
    long_text = " ".join(texts)
    count = len(tokenize([long_text], text_rules("en")).words)
    few = len(tokenize(texts[:200], text_rules("en")).words)
    entries = {
        "one text of 5,000 sentences": Entry(lambda: model.encode_words(long_text), count),
        "a sentence a call": Entry(lambda: list(map(model.encode_words, texts[:200])), few),
    }
    race("encode_words", "words", entries, rounds)
    queries = rove_jax.add_noise(model.words[:5000], 1.0, kind="typing")
    entries = {
        "5,000 queries at once": Entry(lambda: model.most_similar(queries), len(queries)),
        "a query a call": Entry(lambda: list(map(model.most_similar, queries[:100])), 100),
    }
    race(f"most_similar over {len(model.words):,} words", "queries", entries, rounds)
