"""What `--corpus` stands for: files, folders, globs, one of our corpora or a TFDS data set."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rove_jax.config import DataConfig
from rove_jax.datasets import corpora
from rove_jax.errors import RoveError
from rove_jax.io.checksums import checksum
from rove_jax.io.lines import file_type, find_files, read_passages
from rove_jax.io.tables import is_table, read_column
from rove_jax.text import languages
from rove_jax.training.data import word_list


class Source(NamedTuple):
    files: list[dict[str, str]]  # the path and checksum of all that it reads
    reader: str  # how those are read, which is part of the cache's key
    lines: Callable[[], Iterator[str]]


def find_sources(data: DataConfig, language: str) -> list[Source]:
    default = languages.language(language).corpus
    if not data.corpus and not default:
        raise RoveError(
            f"There is no default corpus for {language!r}; give one with --corpus, or a "
            "sentence-transformers model with --teacher."
        )
    sources = []
    for name in data.corpus or [default]:
        if data.corpus and (files := find_files(name)):
            sources += [_file(file, data) for file in files]
        elif name == word_list.NAME:
            lines = functools.partial(word_list.random_lines, language)
            sources.append(Source([], f"{name} {language}", lines))
        else:
            sources.append(_data_set(name, data.column))
    return sources


def _record(path: object) -> dict[str, str]:
    return {"path": str(path), "sha256": checksum(str(path))}


def _file(path: str, data: DataConfig) -> Source:
    if "://" not in path and not Path(path).is_file():
        raise RoveError(
            f"{path} is a pipe, but a corpus is read more than once. Save it to a file."
        )
    if data.column or is_table(path):
        column = functools.partial(read_column, path, data.column, data.encoding)
        return Source([_record(path)], f"table{file_type(path)}", column)
    return Source([_record(path)], "lines", functools.partial(read_passages, path, data.encoding))


def _data_set(name: str, column: str) -> Source:
    if name in corpora.NAMES:
        files = [_record(file) for file in corpora.corpus_files(name)]
        return Source(files, name, functools.partial(corpora.read_corpus, name))
    if re.fullmatch(r"[a-z]\w*(/[\w.-]+)?(:[\d.*]+)?", name) and not Path(name).exists():
        from rove_jax.datasets.builders import find_tfds, read_tfds

        if builder := find_tfds(name):
            shards = sorted(builder.data_path.glob(f"{builder.name}-train*"))
            lines = functools.partial(read_tfds, builder, column)
            return Source([_record(shard) for shard in shards], "tfds", lines)
    raise RoveError(
        f"The corpus {name} matches no files, and is neither a TFDS data set nor one of "
        f"{', '.join(corpora.NAMES)}."
    )
