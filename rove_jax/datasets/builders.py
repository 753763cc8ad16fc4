"""TFDS builders for our data sets, and reading anyone's TFDS text, all without TensorFlow."""

import contextlib
import io
import logging
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

import numpy as np
import tensorflow_datasets as tfds

from rove_jax.datasets import corpora
from rove_jax.datasets.evaluation_sets import SETS, Example
from rove_jax.datasets.sources import fetch, is_offline
from rove_jax.errors import RoveError
from rove_jax.io.cache import cache_key, cached, sha256
from rove_jax.text.batching import chunks

# ArrayRecord, the usual format without TensorFlow, is built for Linux only.
_FORMAT = "array_record" if sys.platform == "linux" else "parquet"
# TFDS yields a few ten thousand examples a second, so each holds many lines.
_EXAMPLE_CHARACTERS = 200_000
_SETTINGS_LOCK = threading.RLock()


@contextlib.contextmanager
def _quiet_and_local() -> Iterator[None]:
    """TFDS has only process-wide switches for these, so each is put back when its call ends."""
    absl = logging.getLogger("absl")
    with _SETTINGS_LOCK, contextlib.ExitStack() as stack:
        # TFDS would otherwise look for each data set's description in Google's bucket.
        stack.enter_context(mock.patch.object(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True))
        stack.enter_context(mock.patch.object(tfds.core.utils.tqdm_utils, "_active", False))
        stack.callback(absl.setLevel, absl.level)
        absl.setLevel(logging.ERROR)
        # absl configures a root logger that has no handler, and the program then cannot.
        logging.root.addHandler(placeholder := logging.NullHandler())
        stack.callback(logging.root.removeHandler, placeholder)
        yield


class RoveCorpus(tfds.core.GeneratorBasedBuilder):
    """A training corpus in its original order. Each example is a block of lines."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=name) for name in corpora.NAMES)

    def _info(self) -> Any:
        features = tfds.features.FeaturesDict({"text": tfds.features.Text()})
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples(corpora.corpus_files(self.builder_config.name))}

    def _generate_examples(self, files: list[Path]) -> Iterator[tuple[int, dict[str, Any]]]:
        lines = (line for file in files for line in corpora.corpus_lines(file))
        for key, block in enumerate(chunks(lines, _EXAMPLE_CHARACTERS)):
            yield key, {"text": "\n".join(block).encode(errors="replace")}


class RoveEvaluation(tfds.core.GeneratorBasedBuilder):
    """One split of an evaluation set, configured as SET.SPLIT. `second` may be empty."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(
        tfds.core.BuilderConfig(name=f"{name}.{split}")
        for name in SETS
        for split in SETS[name].splits
    )

    def _info(self) -> Any:
        fields = {
            "first": tfds.features.Text(),
            "second": tfds.features.Text(),
            "label": np.float32,
        }
        features = tfds.features.FeaturesDict(fields)
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        name, split = self.builder_config.name.split(".")
        return {"rows": self._generate_examples(SETS[name].read(*fetch(SETS[name].splits[split])))}

    def _generate_examples(self, rows: Iterator[Example]) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, (first, second, label) in enumerate(rows):
            yield key, {"first": first, "second": second, "label": float(label)}


def _prepare(builder: Any, messages: TextIO) -> None:
    with contextlib.redirect_stdout(messages):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


@_quiet_and_local()
def _examples(kind: Any, config: str, files: list[Path], split: str) -> Any:
    """Prepares one of our builders in a folder named after its files' content, so never stale."""
    key = cache_key(config, str(kind.VERSION), [sha256(file.open("rb")) for file in files])

    def build(folder: Path) -> None:
        # TFDS would announce a download, though the files are already here.
        _prepare(kind(config=config, data_dir=folder, file_format=_FORMAT), io.StringIO())

    return kind(config=config, data_dir=cached("tfds", key, build)).as_data_source(split=split)


def read_corpus(name: str) -> Iterator[str]:
    for example in _examples(RoveCorpus, name, corpora.corpus_files(name), "train"):
        yield from example["text"].decode().split("\n")


def read_split(name: str, split: str) -> list[Example]:
    rows = _examples(RoveEvaluation, f"{name}.{split}", fetch(SETS[name].splits[split]), "rows")
    return [(row["first"].decode(), row["second"].decode(), float(row["label"])) for row in rows]


@_quiet_and_local()
def find_tfds(name: str) -> Any:
    """The prepared builder of a TFDS data set, or None if TFDS has none of that name."""
    try:
        builder = tfds.builder(name, try_gcs=False, file_format=_FORMAT)
        if not builder.is_prepared():
            if is_offline():
                raise RoveError("it is not prepared yet, and ROVE_OFFLINE forbids downloads")
            _prepare(builder, sys.stderr)
    except tfds.core.DatasetNotFoundError:
        return None
    except Exception as error:  # Builders run their own code, and some need TensorFlow or Beam.
        cause = str(error).strip().partition("\n")[0]
        raise RoveError(f"Cannot prepare the TFDS data set {name}: {cause}.") from error
    return builder


def read_tfds(builder: Any, column: str) -> Iterator[str]:
    """The lines of a text feature in the training split: `column`, "text" or the only one."""
    features = builder.info.features
    texts = [name for name, kind in features.items() if isinstance(kind, tfds.features.Text)]
    column = column or (texts[0] if len(texts) == 1 else "text")
    if column not in texts or "train" not in builder.info.splits:
        raise RoveError(
            f"The TFDS data set {builder.name} needs a train split, and a --column among its text "
            f"features: {', '.join(texts) or 'none'}."
        )
    with _quiet_and_local():
        examples = builder.as_data_source(split="train")
    for example in examples:
        yield from example[column].decode().split("\n")
