"""From strings to vectors with the shipped English model.

RoVe and SymSpell remember words between calls, so every round takes new sentences and new noise.
"""

import functools
import re
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import jax

import rove_jax
from benchmarks.text import paragraphs, unseen
from benchmarks.timing import Entry, available, race_afresh, seconds
from rove_jax.evaluation import peers
from rove_jax.evaluation.spell_checker import Corrected, spell_checker

Encode = Callable[[list[str]], Any]

SMALL_CALL, LARGE_CALL, WARM_UP, SINGLE_CALLS = 3000, 100_000, 10_000, 100
NEW_SIZES = (2, 3, 7, 20, 50, 130, 300, 700, 1500, 4000)
_SYMSPELL = "SymSpell, then WordLlama"
# These keep nothing between texts, so a part of a large call gives their rate.
_PARTS = {"fastText": 10_000, "WordLlama": 10_000, "MiniLM": 200}


def _has_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def _fasttext() -> Encode:
    """The usual 256-wide model of the corpus's words. Weights do not affect its speed."""
    import fasttext

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in paragraphs())
        file.flush()
        model = fasttext.train_unsupervised(file.name, dim=256, epoch=0, thread=1, verbose=0)
    return lambda texts: list(map(model.get_sentence_vector, texts))


def _minilm() -> Encode:
    return functools.partial(peers.sentence_transformer("", "en").encode, batch_size=64)


def _ours() -> dict[str, Callable[[], Encode]]:
    makers: dict[str, Callable[[], Encode]] = {"RoVe": lambda: rove_jax.load("en").encode}
    if _has_accelerator():
        makers["RoVe through JAX"] = lambda: rove_jax.load("en", backend="jax").encode
    return makers


def _part(name: str, texts: list[str]) -> list[str]:
    return texts if name == "MiniLM" and _has_accelerator() else texts[: _PARTS.get(name)]


@functools.cache
def _contestants() -> dict[str, Encode]:
    """Each has encoded the same other text once, as a server that has just started would have."""
    makers: dict[str, Callable[[], Encode]] = _ours() | {
        "fastText": _fasttext,
        "WordLlama": lambda: peers.WordLlama().encode,
        _SYMSPELL: lambda: Corrected(spell_checker("en"), peers.WordLlama()).encode,
        "model2vec": lambda: peers.model2vec("", "en").encode,
        "MiniLM": _minilm,
    }
    texts = unseen(WARM_UP)

    def warmed(name: str) -> Encode:
        encode = makers[name]()
        encode(_part(name, texts))
        encode(texts[:1])
        return encode

    return available({name: functools.partial(warmed, name) for name in makers})


def _in_one_call(
    count: int, level: float, kind: str, without: str = ""
) -> Callable[[], Mapping[str, Entry]]:
    def next_round() -> dict[str, Entry]:
        texts, entries = unseen(count, level, kind), {}
        for name, encode in _contestants().items():
            if name != without:
                part = _part(name, texts)
                entries[name] = Entry(functools.partial(encode, part), len(part))
        return entries

    return next_round


def many_sentences(rounds: int) -> None:
    _contestants()
    typos = "typos in 10% of words"
    # On clean text SymSpell only adds its time to WordLlama's, so the large call goes without it.
    # That call is the last, so that until then both caches have met the same words.
    for count, noise, level, kind, without in [
        (SMALL_CALL, "clean", 0, "edit", ""),
        (SMALL_CALL, typos, 0.1, "edit", ""),
        (SMALL_CALL, "noise in 5% of characters", 0.05, "character", ""),
        (LARGE_CALL, typos, 0.1, "edit", ""),
        (LARGE_CALL, "clean", 0, "edit", _SYMSPELL),
    ]:
        title = f"encode, {count:,} sentences a call, {noise}"
        race_afresh(title, "texts", _in_one_call(count, level, kind, without), rounds)


def _each(call: Callable[[Any], Any], inputs: list[Any], amount: float) -> Entry:
    return Entry(lambda: list(map(call, inputs)), amount)


def _longest_word(text: str) -> str:
    return max(re.findall("[A-Za-z]+", text), key=len, default=text)


def _with_one_typo(text: str, seed: int) -> str:
    """The longest word gets the edit, so that no text is left without one."""
    word = _longest_word(text)
    return text.replace(word, rove_jax.add_noise([word], 1.0, kind="edit", seed=seed)[0], 1)


def one_text(rounds: int) -> None:
    def next_round(has_typo: bool) -> dict[str, Entry]:
        texts = [text for text in unseen(10 * SINGLE_CALLS) if len(text) < 70][:SINGLE_CALLS]
        if has_typo:
            texts = [_with_one_typo(text, seed) for seed, text in enumerate(texts)]
        calls = [[text] for text in texts]
        return {name: _each(encode, calls, len(calls)) for name, encode in _contestants().items()}

    _contestants()
    for noise, has_typo in [("clean", False), ("with a typo", True)]:
        title = f"encode, one short text a call, {noise}"
        race_afresh(title, "texts", functools.partial(next_round, has_typo), rounds)


def stalls(rounds: int) -> None:
    """Only a first call can stall, so there is one round whatever is asked."""
    print("\nencode, the worst stall: a first call of some size, less the next of that size")
    for name, encode in available(_ours()).items():
        for text in unseen(SINGLE_CALLS):
            encode([text])
        waits = {}
        for size in NEW_SIZES:
            first, second = (seconds(functools.partial(encode, unseen(size))) for _ in range(2))
            waits[size] = first - second, second
        size = max(waits, key=lambda size: waits[size])
        stall, usual = (1e3 * value for value in waits[size])
        print(
            f"  {name:<34}{stall:>10,.1f} ms at {size:,} texts, whose next call took {usual:,.1f}"
        )


def other_interfaces(rounds: int) -> None:
    model = rove_jax.load("en")
    model.encode(unseen(WARM_UP))

    def texts() -> dict[str, Entry]:
        long_text, few = " ".join(unseen(SMALL_CALL)), unseen(SINGLE_CALLS)
        return {
            f"one text of {SMALL_CALL:,} sentences": _each(
                model.encode_words, [long_text], len(long_text.split())
            ),
            "a sentence a call": _each(model.encode_words, few, len(" ".join(few).split())),
        }

    def queries() -> dict[str, Entry]:
        many, few = (
            list(map(_longest_word, unseen(count, 1.0, "edit")))
            for count in (SMALL_CALL, SINGLE_CALLS)
        )
        return {
            f"{SMALL_CALL:,} queries at once": _each(model.most_similar, [many], len(many)),
            "a query a call": _each(model.most_similar, few, len(few)),
        }

    for entry in (texts() | queries()).values():
        entry.run()
    race_afresh("encode_words", "words", texts, rounds)
    race_afresh(f"most_similar over {len(model.words):,} words", "queries", queries, rounds)
