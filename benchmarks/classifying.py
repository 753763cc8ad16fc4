"""Accuracy and fitting time of RoveClassifier on BANKING77, with the labels as the files have them.

python -m benchmarks.classifying [--rows all|few] [--draws N] [--no-read-labels]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

import rove_jax
from rove_jax.cli.options import count
from rove_jax.datasets.evaluation_sets import SETS
from rove_jax.datasets.sources import fetch
from rove_jax.evaluation.classifiers import linear_for_classes
from rove_jax.evaluation.tasks import DRAWS, FEW_ROWS, few_rows
from rove_jax.io.tables import read_table
from rove_jax.sklearn import RoveClassifier

_NOISE_SEEDS = 3
_KINDS = ("edit", "spelling")  # The classifier's noisy copies have the first but not the second.


def _read(split: str) -> tuple[np.ndarray, np.ndarray]:
    (path,) = fetch(SETS["banking77"].splits[split])
    rows = read_table(str(path), [["text"], ["category"]])
    texts, labels = np.array([row.cells for row in rows], object).T
    return texts, labels


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", choices=["all", "few"], help="default: both")
    parser.add_argument("--draws", type=count, default=DRAWS, help=f"of {FEW_ROWS} rows a class")
    parser.add_argument("--read-labels", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()

    (texts, labels), (unseen, answers) = _read("train"), _read("test")
    versions = {"clean": [list(unseen)]} | {
        kind: [rove_jax.add_noise(unseen, 0.3, kind=kind, seed=s) for s in range(_NOISE_SEEDS)]
        for kind in _KINDS
    }

    model = rove_jax.load("en")

    def accuracies(score: Callable[[list[str]], float]) -> list[float]:
        return [100 * float(np.mean(list(map(score, copies)))) for copies in versions.values()]

    def measure(rows: np.ndarray) -> list[float]:
        start = time.perf_counter()
        tuned = RoveClassifier(read_labels=args.read_labels).fit(texts[rows], labels[rows])
        seconds = time.perf_counter() - start
        linear = linear_for_classes(model.encode(texts[rows]), labels[rows])
        return [
            seconds,
            *accuracies(lambda x: tuned.score(x, answers)),
            *accuracies(lambda x: linear.score(model.encode(x), answers)),
        ]

    def show(name: str, values: list[float]) -> None:
        print(f"{name:<20}", *(f"{value:>8.2f}" for value in values), flush=True)

    print(f"{'RoveClassifier':>56}{'linear head':>27}")
    print(" " * 20, *(f"{name:>8}" for name in ["seconds", *versions, *versions]))
    everything = np.arange(len(texts))
    if args.rows != "few":
        show("all rows", measure(everything))
    if args.rows != "all":
        draws = []
        for seed in range(args.draws):
            draws.append(measure(few_rows(everything, labels, seed)))
            show(f"{FEW_ROWS} a class, draw {seed}", draws[-1])
        show(f"{FEW_ROWS} a class, mean", np.mean(draws, axis=0).tolist())


if __name__ == "__main__":
    main()
