"""Kills a run at random moments, and checks that it still ends with an unbroken run's weights.

    python scripts/kill_test.py --kills 20

It saves at every chance, so that many kills land in a save. They are spread evenly over
preparing and every stage of the default recipe, and the test fails if one misses its stage.
With --teacher those are the teacher's stages. Only the run that is killed has input workers.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import rove_jax

_SETTINGS = """model.input_width=32 model.ngram_buckets=64 skipgram.dim=32 skipgram.epochs=2
targets.sentences=5000 train.batch_rows=8 train.words=6e5 train.checkpoint_seconds=0"""
_PREPARING = "preparing"
_STAGES = ("skipgram", "spelling", "context")
_TAUGHT_STAGES = ("spelling", "meanings", "context")
_TAUGHT = "targets.word_list=false targets.meaning_passes=20"


def start(folder: Path, teacher: str, workers: int = 2) -> subprocess.Popen[bytes]:
    settings = _SETTINGS.split()
    if teacher:
        settings += [*_TAUGHT.split(), f"targets.teacher={teacher}"]
    flags = [f"--config.{setting}" for setting in settings]
    command = [
        sys.executable,
        "-m",
        "rove_jax",
        "train",
        "--config=quickstart",
        f"--workdir={folder / 'run'}",
        f"--config.train.workers={workers}",
    ]
    environment = os.environ | {"ROVE_CACHE_DIR": str(folder / "cache")}
    return subprocess.Popen(
        [*command, *flags], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def last_step(folder: Path, stage: str) -> int:
    names = (path.name for path in folder.glob(f"run/checkpoints/{stage}/*"))
    return max((int(name) for name in names if name.isdigit()), default=0)


def kill_in(stage: str, folder: Path, teacher: str, rng: random.Random) -> int:
    """Starts the run, kills it soon after it has done new work in `stage`, and gives the step."""
    if stage == _PREPARING:
        shutil.rmtree(folder / "run", ignore_errors=True)  # The cache stays as it was left.
    before, process = last_step(folder, stage), start(folder, teacher)
    if stage == _PREPARING:
        # On a quick machine preparing is over first, and the run's record marks its end.
        deadline = time.monotonic() + rng.uniform(1, 6)
        while time.monotonic() < deadline and not (folder / "run/run.json").exists():
            time.sleep(0.02)
    else:
        while process.poll() is None and last_step(folder, stage) == before:
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.3))
    if process.poll() is not None:
        sys.exit(f"The run ended with status {process.returncode} before a kill in {stage}.")
    process.kill()
    process.wait()
    return last_step(folder, stage)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--teacher", default="", help="a sentence-transformers model")
    args = parser.parse_args()
    kills, teacher = args.kills, args.teacher
    parts = (_PREPARING, *(_TAUGHT_STAGES if teacher else _STAGES))
    if kills < len(parts):
        parser.error(f"--kills is at least {len(parts)}, one for each of {', '.join(parts)}")
    rng, reached = random.Random(0), {}
    with tempfile.TemporaryDirectory() as name:
        whole, broken = Path(name, "whole"), Path(name, "broken")
        for kill in range(kills):
            stage = parts[kill * len(parts) // kills]
            reached[stage] = kill_in(stage, broken, teacher, rng)
            print(f"Kill {kill + 1}: {stage}, saved up to step {reached[stage]}", flush=True)
        if start(broken, teacher).wait() or start(whole, teacher, workers=1).wait():
            sys.exit("A run failed.")
        for stage in (folder.name for folder in whole.glob("run/checkpoints/*")):
            if not 0 < reached.get(stage, 0) < last_step(whole, stage):
                sys.exit(f"A kill missed the stage {stage}.")
        weights = [rove_jax.load(folder / "run").saved.arrays() for folder in (whole, broken)]
        if not jax.tree.all(jax.tree.map(np.array_equal, *weights)):
            sys.exit("The weights differ.")
    print("The weights are the same to the bit.")


if __name__ == "__main__":
    main()
