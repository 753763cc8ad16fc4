import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rove_jax import RoveError
from rove_jax.errors import needs_extra
from rove_jax.io import atomic
from rove_jax.io.atomic import replacing_folder
from rove_jax.io.cache import cache_folder, cached


@pytest.fixture(params=["exchange", "rename"])
def _either_way(request, monkeypatch):
    if request.param == "rename":
        monkeypatch.setattr(atomic, "_exchange", lambda *_: False)


def save(path, content, error=None):
    with replacing_folder(path) as partial:
        (partial / "inner").mkdir()
        for name in ("a", "inner/b"):
            (partial / name).write_text(content)
        if error:
            raise error


def contents(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.usefixtures("_either_way")
def test_a_folder_is_replaced_whole_or_not_at_all():
    save("runs/m", "old")
    Path("runs/m/stale").write_text("old")
    Path("runs/m").chmod(0o700)
    save("runs/m", "new")
    with pytest.raises(KeyboardInterrupt):
        save("runs/m", "never", KeyboardInterrupt)
    assert contents("runs") == {"m/a": "new", "m/inner/b": "new"}
    assert os.listdir("runs") == ["m"]
    assert stat.S_IMODE(Path("runs/m").stat().st_mode) == 0o700


def test_a_folder_never_replaces_a_file():
    Path("m").write_text("precious")
    with pytest.raises(RoveError, match="m is a file"):
        save("m", "new")
    assert contents() == {"m": "precious"}


@pytest.mark.usefixtures("_either_way")
def test_saves_to_one_path_do_not_harm_each_other():
    with replacing_folder("m") as slow:
        (slow / "a").write_text("slow")
        save("m", "quick")
    assert contents() == {"m/a": "slow"}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: save("m", str(number)), range(100)))
    assert os.listdir() == ["m"]
    assert Path("m/a").read_text() == Path("m/inner/b").read_text()


KILLED_AT_A_LINE = """
import itertools, os, signal, sys
from pathlib import Path
from rove_jax.io import atomic

if sys.argv[1] == "rename":
    atomic._exchange = lambda *_: False

def count_down(frame, event, _):
    global lines_left
    if frame.f_code.co_filename == atomic.__file__:
        lines_left -= event == "line"
        if lines_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count_down

for lines_left in itertools.count():
    folder = Path(str(lines_left), "m")
    folder.mkdir(parents=True)
    (folder / "a").write_text("old")
    if not os.fork():
        sys.settrace(count_down)
        with atomic.replacing_folder(folder) as partial:
            (partial / "a").write_text("new")
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.mark.parametrize(("way", "visible"), [("exchange", "m"), ("rename", "m*")])
def test_a_kill_at_any_line_leaves_a_visible_whole_folder(way, visible):
    subprocess.run([sys.executable, "-c", KILLED_AT_A_LINE, way], check=True)
    left = [{file.read_text() for file in run.glob(f"{visible}/a")} for run in Path().iterdir()]
    assert all(left)
    assert {"old"} in left
    assert {"new"} in left


def test_a_failed_rename_puts_the_old_folder_back(monkeypatch):
    save("m", "old")
    rename = Path.rename

    def failing(path, target):
        if path.suffix == ".partial":
            raise PermissionError
        return rename(path, target)

    monkeypatch.setattr(atomic, "_exchange", lambda *_: False)
    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(PermissionError):
        save("m", "new")
    assert contents() == {"m/a": "old", "m/inner/b": "old"}


def test_the_cache_is_private_and_clears_what_a_kill_left(monkeypatch):
    monkeypatch.delenv("ROVE_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", ".")
    Path("rove-jax/corpora/.key.0123abcd.partial").mkdir(parents=True)
    for content in ("first", "second"):
        folder = cached("corpora", "key", lambda new, c=content: (new / "a").write_text(c))
    assert contents(folder) == {"a": "first"}
    assert not list(folder.parent.glob(".*"))
    for path in (folder, folder.parent, cache_folder()):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700


def test_a_shared_folder_holds_a_private_cache_and_stays_shared(monkeypatch):
    Path("shared").mkdir()
    Path("shared").chmod(0o777)
    monkeypatch.setenv("ROVE_CACHE_DIR", "shared")
    assert stat.S_IMODE(cache_folder("corpora").stat().st_mode) == 0o700
    assert stat.S_IMODE(Path("shared").stat().st_mode) == 0o777


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "flax", None)
    with pytest.raises(RoveError) as caught, needs_extra("train", "Training"):
        __import__("flax")
    assert str(caught.value) == 'Training needs flax: pip install ".[train]"'
    assert isinstance(caught.value, ImportError)
