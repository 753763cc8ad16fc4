"""Kills a run at random moments, and checks that it still ends with an unbroken run's weights.

    python scripts/kill_test.py --kills 20

It saves at every chance, so that many kills land in a save. The first few land in preparing.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import rove_jax

_SETTINGS = """model.input_width=32 model.word_layers=64 model.ngram_buckets=64 skipgram.epochs=1
train.batch_rows=8 train.words=8e5 train.checkpoint_seconds=0"""


def start(folder: Path) -> subprocess.Popen[bytes]:
    flags = [f"--config.{setting}" for setting in _SETTINGS.split()]
    command = [
        sys.executable,
        "-m",
        "rove_jax",
        "train",
        "--config=quickstart",
        f"--workdir={folder / 'run'}",
    ]
    environment = os.environ | {"ROVE_CACHE_DIR": str(folder / "cache")}
    return subprocess.Popen(
        [*command, *flags], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def work_in(folder: Path) -> set[Path]:
    return set(folder.glob("run/checkpoints/*/*"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20)
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        whole, broken = Path(name, "whole"), Path(name, "broken")
        for kill in range(parser.parse_args().kills):
            before, process = work_in(broken), start(broken)
            # Waiting for new work, and then a little more, spreads the kills over the whole run.
            while kill >= 3 and process.poll() is None and work_in(broken) <= before:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 1.5) if kill >= 3 else rng.uniform(4, 10))
            if process.poll() is not None:
                sys.exit(f"The run ended with status {process.returncode} before kill {kill + 1}.")
            process.kill()
            process.wait()
            left = [f"{path.parent.name}/{path.name}" for path in work_in(broken)]
            print(f"Kill {kill + 1} left {sorted(left) or 'no checkpoint yet'}", flush=True)
        if start(broken).wait() or start(whole).wait():
            sys.exit("A run failed.")
        weights = [rove_jax.load(folder / "run").saved.params for folder in (whole, broken)]
        if not jax.tree.all(jax.tree.map(np.array_equal, *weights)):
            sys.exit("The weights differ.")
    print("The weights are the same to the bit.")


if __name__ == "__main__":
    main()
