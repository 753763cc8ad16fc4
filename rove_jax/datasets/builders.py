"""Our data sets under TFDS's names, and reading anyone's TFDS text, all without TensorFlow.

Once this module is imported, `tfds.data_source` finds "rove_corpus/english" and
"rove_evaluation/mrpc". Our own commands read the files that these are made from.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import tensorflow_datasets as tfds

from rove_jax.datasets import corpora
from rove_jax.datasets.evaluation_sets import SETS, Example, read_split
from rove_jax.datasets.sources import is_offline
from rove_jax.errors import RoveError

# ArrayRecord, the usual format without TensorFlow, is built for Linux only.
_FORMAT = "array_record" if sys.platform == "linux" else "parquet"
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
    """A training corpus in its original order. Each example is a sentence or a paragraph."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=name) for name in corpora.NAMES)

    def _info(self) -> Any:
        features = tfds.features.FeaturesDict({"text": tfds.features.Text()})
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate({"text": line} for line in corpora.read_corpus(self.builder_config.name))


class RoveEvaluation(tfds.core.GeneratorBasedBuilder):
    """An evaluation set. `second` may be empty, and a set without splits has only `test`."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=name) for name in SETS)

    def _info(self) -> Any:
        fields = {
            "first": tfds.features.Text(),
            "second": tfds.features.Text(),
            "label": np.float32,
        }
        features = tfds.features.FeaturesDict(fields)
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        name = self.builder_config.name
        return {
            # TFDS keeps "all" for the union of a set's splits.
            "test" if split == "all" else split: self._generate_examples(read_split(name, split))
            for split in SETS[name].splits
        }

    def _generate_examples(self, rows: list[Example]) -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate(dict(zip(("first", "second", "label"), row, strict=True)) for row in rows)


@_quiet_and_local()
def find_tfds(name: str) -> Any:
    """The prepared builder of a TFDS data set, or None if TFDS has none of that name."""
    try:
        builder = tfds.builder(name, try_gcs=False)
        if not builder.is_prepared():
            if is_offline():
                raise RoveError("it is not prepared yet, and ROVE_OFFLINE forbids downloads")
            settings = tfds.download.DownloadConfig(try_download_gcs=False)
            with contextlib.redirect_stdout(sys.stderr):
                builder.download_and_prepare(download_config=settings, file_format=_FORMAT)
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
    if not builder.info.available_file_formats() & tfds.core.FileFormat.with_random_access():
        raise RoveError(
            f"The TFDS data set in {builder.data_dir} is in a format that only TensorFlow reads. "
            "Set TFDS_DATA_DIR to another folder, to have it prepared again."
        )
    with _quiet_and_local():
        examples = builder.as_data_source(split="train")
    for example in examples:
        yield from example[column].decode().split("\n")
