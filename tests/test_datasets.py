import fnmatch
import functools
import hashlib
import http.server
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pandas
import pytest
import tensorflow_datasets as tfds
from conftest import DATA, needs_data

from rove_jax import RoveError
from rove_jax.config import DataConfig
from rove_jax.datasets import builders, corpora, sources
from rove_jax.datasets.evaluation_sets import SETS, read_split
from rove_jax.training.data.corpus import load_corpus


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Makes a file in the current folder the only known source, on a loopback server."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("ROVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ROVE_DATA_DIR", raising=False)
    monkeypatch.delenv("ROVE_OFFLINE")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def publish(name, as_file):
            digest = hashlib.sha256(Path(name).read_bytes()).hexdigest()
            source = sources.Source(
                as_file, digest, f"http://127.0.0.1:{server.server_port}/{name}"
            )
            monkeypatch.setattr(sources, "all_sources", lambda: [source])

        yield publish
        server.shutdown()


def test_an_evaluation_set_downloads_once(serve):
    Path("pairs").write_text("sun\tmoon\t30.0\nink\tgoat\t2.0\n")
    serve("pairs", "en/men/pairs.txt")
    assert read_split("men", "all") == [("sun", "moon", 30), ("ink", "goat", 2)]
    Path("pairs").unlink()
    assert len(read_split("men", "all")) == 2


def test_a_corpus_downloads_and_its_files_are_recorded(serve):
    with zipfile.ZipFile("news.zip", "w") as archive:
        archive.writestr("top/news/spor/1.txt", "Maç bitti\r\nİki\x85gol\r\n")
        archive.writestr("top/README.txt", "not news")
    serve("news.zip", "raw/42bin_haber.zip")
    corpus = load_corpus(DataConfig(("42bin_haber",)), "tr")
    assert list(corpus.lines()) == [["maç", "bitti"], ["iki", "gol"]]
    assert [Path(file["path"]).name for file in corpus.files] == ["42bin_haber.zip"]


def test_a_changed_or_forbidden_download_says_what_to_do(serve, monkeypatch):
    Path("pairs").write_text("a\tb\t1\n")
    serve("pairs", "en/men/pairs.txt")
    Path("pairs").write_text("tampered")
    with pytest.raises(RoveError, match="wrong checksum"):
        read_split("men", "all")
    monkeypatch.setenv("ROVE_OFFLINE", "1")
    with pytest.raises(RoveError, match=r"en/men/pairs.txt is missing.*http://127.*put it at"):
        read_split("men", "all")


class TinyReviews(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "review": tfds.features.Text(),
            "label": tfds.features.ClassLabel(num_classes=2),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        yield 0, {"review": "Good film", "label": 1}


@pytest.fixture
def _local_tfds(monkeypatch, tmp_path):
    monkeypatch.delenv("TFDS_DATA_DIR", raising=False)
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


@pytest.mark.usefixtures("_local_tfds")
def test_a_tfds_name_is_a_corpus(monkeypatch):
    with pytest.raises(RoveError, match="ROVE_OFFLINE"):
        load_corpus(DataConfig(("tiny_reviews",)), "en")
    monkeypatch.delenv("ROVE_OFFLINE")
    assert list(load_corpus(DataConfig(("tiny_reviews",)), "en").lines()) == [["good", "film"]]


@pytest.mark.usefixtures("_local_tfds")
def test_a_tfds_data_set_is_read_in_the_format_that_it_has():
    builder = TinyReviews(file_format="parquet")
    builder.download_and_prepare()
    assert list(load_corpus(DataConfig(("tiny_reviews",)), "en").lines()) == [["good", "film"]]
    description = builder.data_path / "dataset_info.json"
    description.write_text(description.read_text().replace("parquet", "tfrecord"))
    with pytest.raises(RoveError, match="only TensorFlow reads"):
        list(builders.read_tfds(builders.find_tfds("tiny_reviews"), ""))


@pytest.mark.usefixtures("_local_tfds")
def test_tfds_finds_our_data_sets_by_name(serve, monkeypatch):
    Path("pairs").write_text("sun\tmoon\t30.0\nink\tgoat\t2.0\n")
    serve("pairs", "en/men/pairs.txt")
    options = {"builder_kwargs": {"file_format": builders._FORMAT}}
    assert list(tfds.data_source("rove_evaluation/men", split="test", **options)) == [
        {"first": b"sun", "second": b"moon", "label": 30},
        {"first": b"ink", "second": b"goat", "label": 2},
    ]
    lines = [f"Satır {number}" for number in range(20)]
    Path("corpora/tr").mkdir(parents=True)
    Path("corpora/tr/news.txt").write_text("\n".join(lines), "utf-8")
    monkeypatch.setenv("ROVE_DATA_DIR", ".")
    examples = tfds.data_source("rove_corpus/turkish", split="train", **options)
    assert [example["text"].decode() for example in examples] == lines


def test_looking_for_a_data_set_leaves_the_process_as_it_was(monkeypatch):
    program = """
import logging
import tensorflow_datasets as tfds

def settings():
    utils = tfds.core.utils
    flags = utils.gcs_utils._is_gcs_disabled, utils.tqdm_utils._active
    return *flags, logging.getLogger("absl").level, list(logging.root.handlers)

before = settings()
from rove_jax.datasets.builders import find_tfds
print(find_tfds("rove_evaluation/men").info.splits["test"].num_examples, settings() == before)
"""
    Path("en/men").mkdir(parents=True)
    (listed,) = (s.file for s in sources.all_sources() if s.file.startswith("en/men/"))
    Path(listed).write_text("sun\tmoon\t30.0\n")
    monkeypatch.delenv("ROVE_OFFLINE")  # It forbids preparing, though this one's file is here.
    monkeypatch.setenv("ROVE_DATA_DIR", ".")
    monkeypatch.setenv("TFDS_DATA_DIR", "tfds")
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "1 True\n", result.stderr


def test_every_split_has_a_source_with_a_checksum():
    for pattern in (p for entry in SETS.values() for p in entry.splits.values()):
        matches = [s for s in sources.all_sources() if fnmatch.fnmatch(s.file, pattern)]
        assert {len(source.sha256) for source in matches} == {64}


@needs_data
@pytest.mark.parametrize(
    ("name", "counts"),
    {
        "mrpc": [1725, 4076],
        "snli": [3329 + 3278],
        "sst": [1821, 872, 6920],
        "stsb": [1500, 5749],
        "men": [3000],
        "toefl_spell": [6233],
        "jfleg": [1601],
        "banking77": [3080, 10_003],
        "stsb_ru": [1500],
        "multilexnorm_en": [590, 2360],
        "paraphraser": [4270],
        "rutweetcorp": [5000],
        "ruspellru": [2000],
        "stsb_tr": [1500, 5749],
        "turkqp": [3564],
        "movie_polarity": [2 * 5331],
        "multilexnorm_tr": [570],
    }.items(),
)
def test_row_counts(name, counts):
    entry = SETS[name]
    assert [len(list(entry.read(*sources.fetch(p)))) for p in entry.splits.values()] == counts


@needs_data
def test_banking77s_splits_number_their_classes_alike():
    entry, numbering = SETS["banking77"], set()
    for (path,) in map(sources.fetch, entry.splits.values()):
        names = pandas.read_csv(path)["category"]
        numbering |= set(zip(names, (row[2] for row in entry.read(path)), strict=True))
    assert len(numbering) == len({number for _, number in numbering}) == 77


@needs_data
@pytest.mark.parametrize("pattern", ["reuters21578/*021.sgm", "wikiextractor/*", "ru_news/*"])
def test_raw_corpus_files_give_prose(pattern):
    lines = list(corpora.corpus_lines(next((DATA / "raw").glob(pattern))))
    assert len(" ".join(lines).split()) > 40_000
    assert not [line for line in lines if line.startswith(("<doc", "</doc", "{")) or "&#" in line]
