"""Scores the shipped models, and rewrites their table in docs/models.md.

ROVE_DATA_DIR=data python scripts/model_table.py
"""

import re
from pathlib import Path

import numpy as np

import rove_jax
from rove_jax.evaluation.alignment import align
from rove_jax.evaluation.data import Dataset, public_datasets
from rove_jax.evaluation.readings import find_readers, reading_scores
from rove_jax.evaluation.runner import evaluate
from rove_jax.evaluation.spell_checker import SpellChecker
from rove_jax.evaluation.tfidf import TfidfOfEachSet
from rove_jax.serving.model_folder import SHIPPED

ROOT = Path(__file__).parents[1]
HEADER = (
    "Model",
    "MB",
    "STS-B dev",
    "Typos in 10%",
    "Typos in 30%",
    "10% of characters",
    "Real misspellings mended",
    "Without accents",
)


def similarity_scores(system: object, data: Dataset) -> list[float]:
    noise = {"edit": (0, 0.1, 0.3), "character": (0.1,)}
    return [
        result.mean
        for kind, levels in noise.items()
        for result in evaluate({"": system}, data, levels=levels, kinds=[kind])
        if result.metric == "Spearman"
    ]


def mended(model: rove_jax.Embedder) -> list[float]:
    """The model's share, and that of SymSpell when its dictionary is the model's own lexicon."""
    assert model.saved.index is not None
    counts = (np.exp(model.saved.index.log_frequency) * 1e10).astype(int).tolist()
    checker = SpellChecker("SymSpell", zip(model.saved.words, counts, strict=True), str)
    readers = [find_readers({"": model})[""], lambda words: list(map(checker.correct_word, words))]
    texts = align(public_datasets("readings", model.language)[0])
    return [reading_scores(read, texts, model.language)["errors mended"] for read in readers]


def without_accents(model: rove_jax.Embedder, texts: list[str]) -> str:
    """The mean cosine of the texts that have accents with the same texts typed bare."""
    bare = rove_jax.add_noise(texts, 1.0, kind="diacritics", language=model.language)
    pairs = [pair for pair in zip(texts, bare, strict=True) if pair[0] != pair[1]]
    if len(pairs) < len(texts) / 10:
        return ""
    return figure(model.similarity(*zip(*pairs, strict=True)).mean())


def figure(score: float) -> str:
    return f"{score:.3f}".removeprefix("0")


def row(code: str) -> list[str]:
    model, data = rove_jax.load(code), public_datasets("similarity", code)[0]
    size = sum(file.stat().st_size for file in (ROOT / "rove_jax/pretrained" / code).iterdir())
    scores = (similarity_scores(system, data) for system in (model, TfidfOfEachSet()))
    pairs = [*zip(*scores, strict=True), mended(model)]
    cells = [f"{figure(ours)} ({figure(rival)})" for ours, rival in pairs]
    return [f"`{code}`", f"{size / 1e6:.1f}", *cells, without_accents(model, data.first)]


def main() -> None:
    rows = [HEADER, ["---"] * len(HEADER), *map(row, SHIPPED)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    print(table, end="")
    page = ROOT / "docs/models.md"
    before, after = re.split(r"(?m)^\| Model \| MB .*\n(?:\|.*\n)+", page.read_text("utf-8"))
    page.write_text(before + table + after, "utf-8")


if __name__ == "__main__":
    main()
