"""The evaluation sets, each read into rows of (first text, second text, label)."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from rove_jax.datasets.sources import fetch
from rove_jax.io.lines import read_lines, read_whole_lines

Example = tuple[str, str, float]


class EvaluationSet(NamedTuple):
    title: str
    language: str
    splits: dict[str, str]  # the split's files, as a pattern over sources.tsv
    read: Callable[..., Iterator[Example]]  # takes those files


def read_split(name: str, split: str) -> list[Example]:
    rows = SETS[name].read(*fetch(SETS[name].splits[split]))
    return [(first, second, float(label)) for first, second, label in rows]


def _tabbed(path: Path, skip: int = 0) -> list[list[str]]:
    """Quotes are literal in these files; a CSV reader would merge rows."""
    return [line.split("\t") for line in read_lines(str(path)) if line][skip:]


def _csv(path: Path) -> Iterator[dict[str, str]]:
    return csv.DictReader(read_whole_lines(str(path)))


def _mrpc(path: Path) -> Iterator[Example]:
    return ((row[3], row[4], float(row[0])) for row in _tabbed(path, skip=1))


def _stsb(path: Path) -> Iterator[Example]:
    return ((row[5], row[6], float(row[4])) for row in _tabbed(path) if row[4] != "score")


def _translated_stsb(path: Path) -> Iterator[Example]:
    rows = csv.reader(read_whole_lines(str(path)))
    return ((first, second, float(score)) for first, second, score in rows)


def _banking77(path: Path) -> Iterator[Example]:
    """Both splits hold all 77 classes, so their numbers agree."""
    rows = list(_csv(path))
    names = sorted({row["category"] for row in rows})
    return ((row["text"], "", names.index(row["category"])) for row in rows)


def _men(path: Path) -> Iterator[Example]:
    return ((first, second, float(score)) for first, second, score in _tabbed(path))


def _sst(path: Path) -> Iterator[Example]:
    for tree in filter(None, read_lines(str(path))):
        if tree[1] != "2":
            text = " ".join(re.findall(r"\(\d ([^()]+)\)", tree))
            yield text.replace("-LRB-", "(").replace("-RRB-", ")"), "", tree[1] > "2"


def _snli(path: Path) -> Iterator[Example]:
    for row in map(json.loads, filter(None, read_lines(str(path)))):
        if row["gold_label"] in ("entailment", "contradiction"):
            yield row["sentence1"], row["sentence2"], row["gold_label"] == "entailment"


def _toefl_spell(path: Path) -> Iterator[Example]:
    return ((row[2], row[4], 0) for row in _tabbed(path, skip=1))


def _typos(path: Path) -> Iterator[Example]:
    return ((wrong, right, 0) for wrong, right in _tabbed(path))


def _multilexnorm(path: Path) -> Iterator[Example]:
    for tweet in "\n".join(read_lines(str(path))).split("\n\n"):
        if pairs := [line.partition("\t")[::2] for line in tweet.split("\n") if line]:
            typed, meant = (" ".join(side) for side in zip(*pairs, strict=True))
            yield typed, meant, 0


def _parallel_lines(corrections: Path, sources: Path) -> Iterator[Example]:
    for typed, meant in zip(read_lines(str(sources)), read_lines(str(corrections)), strict=True):
        yield typed, meant, 0


def _paraphraser(path: Path) -> Iterator[Example]:
    # Parsed from a string, because the file declares "UTF8", a name that the parser rejects.
    for pair in ElementTree.fromstring(path.read_text("utf-8")).iter("paraphrase"):
        values = {value.get("name"): value.text or "" for value in pair}
        if values["class"] != "0":
            yield values["text_1"], values["text_2"], values["class"] == "1"


def _rusentiment(path: Path) -> Iterator[Example]:
    rows = (row for row in _csv(path) if row["label"] in ("positive", "negative"))
    return ((row["text"], "", row["label"] == "positive") for row in rows)


def _rutweetcorp(path: Path) -> Iterator[Example]:
    # The tweets were labelled by their emoticons, so those would give the answer away.
    emoticon = re.compile(
        r"[:;=][-^']?[DdPpOoОоРрЗз3*|/\\]+(?!\w)|\b[xXхХ]D+\b|\b[oOоО0]_+[oOоО0]\b|[():;=^*_|-]"
    )
    for row in _csv(path):
        yield (
            emoticon.sub(" ", re.sub(r"https?://\S+", " ", row["text"])),
            "",
            row["positive"] == "1",
        )


def _turkqp(path: Path) -> Iterator[Example]:
    return ((row["q1"], row["q2"], float(row["duplicate"])) for row in _csv(path))


def _movie_polarity(*paths: Path) -> Iterator[Example]:
    return ((line, "", p.suffix == ".pos") for p in paths for line in read_lines(str(p)))


SETS = {
    "mrpc": EvaluationSet(
        "MRPC", "en", {"test": "en/mrpc/*test.txt", "train": "en/mrpc/*train.txt"}, _mrpc
    ),
    "snli": EvaluationSet("SNLI", "en", {"dev": "en/snli/*"}, _snli),
    "sst": EvaluationSet(
        "SST", "en", {s: f"en/sst/{s}.txt" for s in ("test", "dev", "train")}, _sst
    ),
    "stsb": EvaluationSet("STS-B", "en", {s: f"en/stsb/*{s}.csv" for s in ("dev", "train")}, _stsb),
    "men": EvaluationSet("MEN", "en", {"all": "en/men/*"}, _men),
    "toefl_spell": EvaluationSet("TOEFL-Spell", "en", {"all": "en/toefl_spell/*"}, _toefl_spell),
    "jfleg": EvaluationSet("JFLEG", "en", {"all": "en/jfleg/*"}, _parallel_lines),
    "banking77": EvaluationSet(
        "BANKING77", "en", {s: f"en/banking77/{s}.csv" for s in ("test", "train")}, _banking77
    ),
    "multilexnorm_en": EvaluationSet(
        "MultiLexNorm",
        "en",
        {s: f"en/multilexnorm/{s}.norm" for s in ("dev", "train")},
        _multilexnorm,
    ),
    "paraphraser": EvaluationSet("ParaPhraser", "ru", {"all": "ru/paraphraser/*"}, _paraphraser),
    "rusentiment": EvaluationSet(
        "RuSentiment",
        "ru",
        {"test": "ru/rusentiment/*test.csv", "train": "ru/rusentiment/*posts.csv"},
        _rusentiment,
    ),
    "rutweetcorp": EvaluationSet("RuTweetCorp", "ru", {"all": "ru/rutweetcorp*"}, _rutweetcorp),
    "ruspellru": EvaluationSet("RUSpellRU", "ru", {"all": "ru/ruspellru/*"}, _parallel_lines),
    "stsb_ru": EvaluationSet("STS-B", "ru", {"dev": "ru/stsb/*dev.csv"}, _translated_stsb),
    "stsb_tr": EvaluationSet(
        "STSb-TR", "tr", {s: f"tr/stsb/*{s}.tsv" for s in ("dev", "train")}, _stsb
    ),
    "turkqp": EvaluationSet("TurkQP", "tr", {"all": "tr/turkqp/*"}, _turkqp),
    "movie_polarity": EvaluationSet("Film reviews", "tr", {"all": "tr/movie_*"}, _movie_polarity),
    "multilexnorm_tr": EvaluationSet(
        "MultiLexNorm", "tr", {"all": "tr/multilexnorm/*"}, _multilexnorm
    ),
    **{
        f"stsb_{code}": EvaluationSet("STS-B", code, {"dev": f"{code}/stsb/*"}, _translated_stsb)
        for code in ("de", "es", "fr", "pt")
    },
    "typos_de": EvaluationSet("Wikipedia's misspellings", "de", {"all": "de/typos/*"}, _typos),
    "typos_es": EvaluationSet("Typofixer", "es", {"all": "es/typos/*"}, _typos),
    "typos_fr": EvaluationSet("Typofixer", "fr", {"all": "fr/typos/*"}, _typos),
    "typos_pt": EvaluationSet("NILC's reviews", "pt", {"all": "pt/typos/*"}, _typos),
}
"""A set's first split is the one that is reported."""
