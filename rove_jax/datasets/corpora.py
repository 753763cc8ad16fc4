"""The named corpora: which files they come from, and how to get plain lines out of those."""

import ast
import html
import json
import re
import sysconfig
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rove_jax.datasets.sources import data_folder, fetch
from rove_jax.io.lines import read_lines


class NamedCorpus(NamedTuple):
    prepared: str  # a glob of plain text under ROVE_DATA_DIR, used if anything matches
    raw: tuple[str, ...]  # the downloadable part, used otherwise


CORPORA = {
    "english": NamedCorpus("corpora/en/*.txt*", ("raw/reuters21578/*", "raw/wikiextractor/*")),
    "russian": NamedCorpus("corpora/ru/*.txt*", ("raw/ru_news/*",)),
    "turkish": NamedCorpus("corpora/tr/*.txt*", ("raw/42bin_haber.zip",)),
    "42bin_haber": NamedCorpus("corpora/tr/42bin_haber.txt*", ("raw/42bin_haber.zip",)),
}
PYTHON_DOCS = "python_docs"
NAMES = (*CORPORA, PYTHON_DOCS)


def corpus_files(name: str) -> list[Path]:
    if name == PYTHON_DOCS:
        library = Path(sysconfig.get_path("stdlib"))
        skipped = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings"}
        folders = [f for f in library.iterdir() if f.is_dir() and f.name not in skipped]
        files = [*library.glob("*.py"), *(file for f in folders for file in f.rglob("*.py"))]
        return sorted(f for f in files if not skipped & set(f.relative_to(library).parts))
    folder, corpus = data_folder(), CORPORA[name]
    return (sorted(folder.glob(corpus.prepared)) if folder else []) or fetch(*corpus.raw)


def read_corpus(name: str) -> Iterator[str]:
    lines = (line for file in corpus_files(name) for line in corpus_lines(file))
    # A docstring can hold half of a surrogate pair.
    return (line.encode(errors="replace").decode() for line in lines)


def corpus_lines(path: Path) -> Iterator[str]:
    """The sentences or paragraphs of one of a corpus's files, whatever its format."""
    if path.suffix == ".py":
        texts = _docstrings(path)
    elif path.suffix == ".sgm":
        texts = _reuters(path)
    elif path.suffix == ".zip":
        texts = _archived_news(path)
    elif path.name.startswith("wiki_"):
        texts = (line for line in read_lines(str(path)) if not re.match("</?doc[ >]", line))
    else:
        texts = read_lines(str(path))
    return filter(None, (" ".join(text.split()) for text in texts))


def _reuters(path: Path) -> Iterator[str]:
    for body in re.findall("<BODY>(.*?)</BODY>", path.read_text("latin-1"), re.DOTALL):
        story = re.sub(r"(?i)\s*reuter\s*(&#3;)?\s*$", "", body)
        yield from re.split(r"\n {2,}", html.unescape(story))


def _archived_news(path: Path) -> Iterator[str]:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            if name.endswith(".jsonlines") and not name.startswith("__MACOSX"):
                for article in map(json.loads, archive.read(name).splitlines()):
                    yield from f"{article['title']}\n{article['content']}".split("\n")
            elif re.search(r"(^|/)news/[^/]+/[^/]+\.txt$", name):
                yield from archive.read(name).decode("utf-8-sig").split("\n")


def _docstrings(path: Path) -> Iterator[str]:
    """The prose in a module's long strings: docstrings, and the language reference."""
    with warnings.catch_warnings(action="ignore"):
        try:
            module = ast.parse(path.read_bytes())
        except SyntaxError:
            return
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            for paragraph in re.split(r"\n\s*\n", node.value):
                words = paragraph.split()
                if len(words) > 4 and sum(map(str.isalpha, words)) > 0.6 * len(words):
                    yield paragraph
