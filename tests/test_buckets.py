"""gs:// paths, on a bucket that is held in memory. Nothing here opens a connection."""

import contextlib
import functools
import io
import itertools
import os
from pathlib import Path

import fsspec
import pytest
from conftest import TINY_FLAGS, same_weights
from etils import epath

import rove_jax
from rove_jax import RoveError
from rove_jax.config import Config, override
from rove_jax.io.atomic import replacing, replacing_folder
from rove_jax.io.lines import find_files
from rove_jax.io.outputs import check_output, remember_output
from rove_jax.io.tables import read_texts
from rove_jax.training.engine import loop, run_folder

gcsfs = pytest.importorskip("gcsfs")


class Killed(BaseException):
    pass


class Bucket(fsspec.AbstractFileSystem):
    """Flat names, as in Cloud Storage. Every change after the last of `changes_left` fails."""

    protocol, cachable = "gs", False

    def __init__(self):
        super().__init__()
        self.objects, self.changes_left = {}, float("inf")

    def ls(self, path, detail=True, **_):
        path, entries = self._strip_protocol(path), {}
        for name, data in sorted(self.objects.items()):
            if name == path:
                entries[name] = {"name": name, "type": "file", "size": len(data)}
            elif name.startswith(f"{path}/"):
                # Like gcsfs, this lists an empty folder's placeholder as the folder itself.
                first, slash, _ = name.removeprefix(f"{path}/").partition("/")
                kind, child = "directory" if slash or not first else "file", f"{path}/{first}"
                entries[child] = {"name": child.rstrip("/"), "type": kind, "size": len(data)}
        if not entries:
            raise FileNotFoundError(path)
        return list(entries.values()) if detail else [e["name"] for e in entries.values()]

    def _change(self):
        self.changes_left -= 1
        if self.changes_left < 0:
            raise Killed

    def pipe_file(self, path, value, **_):
        self._change()
        self.objects[self._strip_protocol(path)] = value

    def rm_file(self, path):
        self._change()
        self.objects.pop(self._strip_protocol(path), None)

    def cp_file(self, source, target, **_):
        if self.isfile(source):
            self.pipe_file(target, self.cat_file(source))

    def _open(self, path, mode="rb", **_):
        return self._upload(path) if "w" in mode else io.BytesIO(self._read(path))

    def _read(self, path):
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path]

    @contextlib.contextmanager
    def _upload(self, path):
        yield (file := io.BytesIO())
        self.pipe_file(path, file.getvalue())


@pytest.fixture(autouse=True)
def bucket(monkeypatch):
    files = Bucket()
    monkeypatch.setattr(epath.backend.fsspec_backend, "_get_filesystem", lambda name: files)
    # As if TensorFlow were installed. Any use of it for a bucket would fail.
    monkeypatch.setattr("etils.epath.gpath._is_tf_installed", lambda: True)
    monkeypatch.setattr("etils.epath.gpath._is_zonal_gcs_bucket", lambda name: False, raising=False)
    monkeypatch.setattr("etils.epath.backend.tf_backend", None)
    # tensorboardX has a client of its own.
    quiet = functools.partial(loop.SummaryWriter, "unused", write_to_disk=False)
    monkeypatch.setattr(loop, "SummaryWriter", lambda *_, **__: quiet())
    return files


def test_files_and_folders_are_replaced_whole(bucket):
    for content in ("old", "new"):
        with replacing_folder("gs://bucket/run/m") as folder:
            (folder / "inner").mkdir()
            for name in (content, "inner/b"):
                (folder / name).write_text(content)
        with replacing("gs://bucket/run/r.json") as file:
            file.write(b"???")
            file.seek(0)
            file.write(content.encode())
    with pytest.raises(KeyError), replacing_folder("gs://bucket/run/m"):
        raise KeyError
    with pytest.raises(KeyError), replacing("gs://bucket/run/r.json"):
        raise KeyError
    names = ("m/new", "m/inner/b", "r.json")
    assert bucket.objects == {f"bucket/run/{name}": b"new" for name in names}
    assert not os.listdir()


def test_a_command_reads_and_guards_files(bucket):
    path = "gs://bucket/a.txt"
    check_output(path, command="export")
    bucket.pipe(path, b"one\ntwo\n")
    assert list(read_texts(path)) == ["one", "two"]
    with pytest.raises(RoveError, match="--force"):
        check_output(path, command="export")
    remember_output(path, command="export")
    check_output(path, command="export")


def test_a_bucket_that_refuses_gets_one_message(bucket, rove, monkeypatch):
    def refuse(*_, **__):
        raise gcsfs.retry.HttpError({"code": 401, "message": "Anonymous caller"})

    monkeypatch.setattr(bucket, "ls", refuse)
    error = rove("train", "--config=en_bisru", "--corpus=gs://bucket/text", fails=True)
    assert error == "rove: error: Cannot reach gs://bucket/text: Anonymous caller, 401\n"


@pytest.mark.parametrize("pattern", ["", "/", "/*", "/**", "/**/*.txt", "/*/b.txt", "/no/**"])
def test_a_pattern_finds_what_it_would_on_a_disk(bucket, pattern):
    bucket.objects["bucket/text/"] = b""
    for name in ("a.txt", "c.gz", "x/b.txt", "x/y/d.txt", "x/.e.txt", ".git/f.txt"):
        bucket.objects[f"bucket/text/{name}"] = b"words"
        Path("bucket/text", name).parent.mkdir(parents=True, exist_ok=True)
        Path("bucket/text", name).touch()
    expected = [f"gs://{file}" for file in find_files(f"bucket/text{pattern}")]
    assert find_files(f"gs://bucket/text{pattern}") == expected


def test_a_run_starts_in_an_empty_folder_and_extends(bucket, rove, corpus_file, tiny, capfd):
    bucket.objects |= {"bucket/run/": b"", "bucket/text/x/a.txt": corpus_file.read_bytes()}
    places = "--workdir=gs://bucket/run", "--corpus=gs://bucket/text/**"
    command = ["train", "--config=en_bisru", *places, *TINY_FLAGS]
    rove(*command)
    assert same_weights(rove_jax.load("gs://bucket/run"), tiny)
    assert rove_jax.cli.main([*command, "--config.train.words=41000"]) == 0
    assert "Resuming context at step 79" in capfd.readouterr().err
    assert not same_weights(rove_jax.load("gs://bucket/run"), tiny)


def after_each_kill(bucket, save):
    """Stops `save` at its first change to the bucket, then afresh at its second, and so on."""
    before = dict(bucket.objects)
    for count in itertools.count():
        bucket.objects, bucket.changes_left = dict(before), count
        with contextlib.suppress(Killed):
            save()
            return
        bucket.changes_left = float("inf")
        yield


def test_a_killed_save_loses_no_checkpoint_and_blocks_no_other(bucket, monkeypatch):
    def write(path, arrays):  # Orbax would take a minute over so many saves.
        path.mkdir()
        for name, value in arrays.items():
            (path / name).write_text(value)

    def read(path):
        return {file.name: file.read_text() for file in path.iterdir()}

    monkeypatch.setattr(run_folder, "save_arrays", write)
    monkeypatch.setattr(run_folder, "restore_arrays", read)
    run, found = run_folder.RunFolder(override(Config(), {"workdir": "gs://bucket/run"})), set()

    def save(step):
        run.save("stage", step, [str(step)] * 2)

    save(1)
    save(2)
    for _ in after_each_kill(bucket, lambda: save(3)):
        found.add(step := run.last_step("stage"))
        assert run.restore("stage", ["", ""]) == [str(step)] * 2
        save(step + 1)
        assert {name.split("/")[4] for name in bucket.objects} == {str(step), str(step + 1)}
    assert found == {2, 3}


def test_a_killed_save_of_a_model_blocks_no_other(bucket, tiny):
    def save():
        tiny.save("gs://bucket/model", compact=True)

    save()
    whole = set(bucket.objects.values())
    for _ in after_each_kill(bucket, save):
        assert whole <= set(bucket.objects.values())
        save()
        assert rove_jax.load("gs://bucket/model").words == tiny.words
