"""Score a model and baselines on clean and noisy text.

rove eval --task sentiment
rove eval --task all --model ru --baselines tfidf,symspell+st --plot curves.png
rove eval --task paraphrase --data pairs.csv --noise 0,0.3 --noise-kind typing
rove eval --task matching --baselines tfidf,rapidfuzz,wordllama,st --noise 0
rove eval --task all --data sample
"""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rove_jax.cli import options
from rove_jax.errors import RoveError
from rove_jax.io.outputs import check_output, remember_output

if TYPE_CHECKING:
    from rove_jax.evaluation.data import Dataset
    from rove_jax.evaluation.matching import MatchingSet

TASKS = (
    "paraphrase",
    "entailment",
    "sentiment",
    "classification",
    "matching",
    "similarity",
    "word-similarity",
    "typos",
    "readings",
)


def _levels(text: str) -> list[float]:
    levels = list(map(options.fraction, options.names(text)))
    if not levels or not all(0 <= level < 1 for level in levels):
        raise argparse.ArgumentTypeError(
            f"levels are below 1, as in 0,0.1,0.2 or 0,10%,20%; got {text}"
        )
    return sorted(set(levels))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task",
        required=True,
        nargs="+",
        choices=[*TASKS, "all"],
        metavar="TASK",
        help=f"{', '.join(TASKS)} or all",
    )
    parser.add_argument(
        "-m",
        "--model",
        help="a language's code or a folder (default: the newest run in runs/, or en)",
    )
    parser.add_argument(
        "--baselines",
        type=options.names,
        default=[],
        help="any of random, ngrams, tfidf[:FILE], rapidfuzz, wordllama, word2vec[:FILE], "
        "fasttext[:FILE], symspell[:FILE], model2vec[:NAME], st[:NAME] "
        "(sentence-transformers) and python:FILE:NAME; symspell+ before any of them corrects "
        "the spelling first",
    )
    parser.add_argument(
        "--classifier",
        action="store_true",
        help="classification: also score RoveClassifier, whose 11 to 15 fits take minutes",
    )
    parser.add_argument(
        "--no-controls", action="store_true", help="leave out the untrained network and raw BME"
    )
    parser.add_argument(
        "--corpus", nargs="+", default=[], help="to train baselines on (default: the model's)"
    )
    data = parser.add_argument_group("data")
    data.add_argument(
        "--data", help="your CSV, TSV or JSON-lines file, or 'sample' (default: public sets)"
    )
    data.add_argument(
        "--columns", type=options.names, default=[], help="its text columns, then its label"
    )
    data.add_argument("--positive", metavar="LABEL", help="its positive class")
    options.add_encoding(parser)
    data.add_argument("--split", choices=["train", "dev"], help="of the public sets, for tuning")
    noise = parser.add_argument_group("noise")
    noise.add_argument(
        "--noise", type=_levels, default=[0, 0.1, 0.2], help="levels (default: 0,0.1,0.2)"
    )
    noise.add_argument(
        "--noise-kind",
        type=options.names,
        default=["character"],
        help="any of character (the papers' protocol; the default), insert, delete, swap, shuffle, "
        "word, edit, typing, spelling and diacritics",
    )
    noise.add_argument("--seeds", type=options.count, default=3, help="noise seeds (default: 3)")
    output = parser.add_argument_group("output")
    output.add_argument("--json", metavar="FILE", help="write every score")
    output.add_argument(
        "--plot", metavar="FILE", help="draw score against noise, as .png, .svg or .pdf"
    )
    options.add_force(parser)


def newest_run(folder: Path = Path("runs")) -> str | None:
    finished = max(
        folder.glob("*/model/rove.json"), key=lambda file: file.stat().st_mtime, default=None
    )
    return str(finished.parent.parent) if finished else None


def _sets_of(
    task: str, args: argparse.Namespace, language: str
) -> Sequence["Dataset | MatchingSet"]:
    from rove_jax.evaluation import data, matching

    if task == "matching":
        if args.data not in (None, "sample"):
            return [matching.user_set(args.data, language, args.columns, args.encoding)]
        return (matching.sample_sets if args.data else matching.public_sets)(language)
    if args.data == "sample":
        return data.sample_datasets(task, language)
    if args.data:
        reading = (args.columns, args.encoding, args.positive)
        return [data.user_dataset(task, args.data, language, *reading)]
    return data.public_datasets(task, language, args.split)


def _datasets(args: argparse.Namespace, language: str) -> list["Dataset | MatchingSet"]:
    if "all" in args.task and args.data not in (None, "sample"):
        raise RoveError("A file of yours suits one task; name it with --task.")
    tasks = TASKS if "all" in args.task else args.task
    found = {task: _sets_of(task, args, language) for task in tasks}
    if missing := [task for task in tasks if not found[task]]:
        message = f"There is no data set for {', '.join(missing)} in {language!r}; use --data FILE."
        if len(missing) == len(found):
            raise RoveError(message)
        print(message, file=sys.stderr)
    return [dataset for datasets in found.values() for dataset in datasets]


def baseline_files(specs: list[str]) -> list[str]:
    return [part for spec in specs for part in spec.split(":")[1:2]]


def run(args: argparse.Namespace) -> None:
    inputs = [args.data, *args.corpus, *baseline_files(args.baselines)]
    for output, other in [(args.json, args.plot), (args.plot, args.json)]:
        if output:
            check_output(output, inputs, command="eval", force=args.force)
            if output == other:
                raise RoveError("--json and --plot need different files.")
    if args.plot and Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RoveError(f"--plot writes .png, .svg or .pdf, but got {args.plot}.")

    from rove_jax.evaluation import baselines, report, runner
    from rove_jax.evaluation.controls import CONTROLS
    from rove_jax.integrations.sklearn import RoveClassifier

    name = args.model or newest_run() or "en"
    default = "shipped; runs/ has no finished run" if name == "en" else "the newest run"
    model = options.load_model(name, "" if args.model else default)
    datasets = _datasets(args, model.language)
    controls = {} if args.no_controls else {name: make(model) for name, make in CONTROLS.items()}
    others = baselines.build_baselines(args.baselines, model, args.corpus, name)
    tuned = {"RoveClassifier": RoveClassifier(model)} if args.classifier else {}
    systems = {"RoVe": model, **tuned, **controls, **others}
    noise = {"levels": args.noise, "kinds": args.noise_kind, "seeds": args.seeds}

    def titled(scored: list[runner.Result]) -> list[runner.Result]:
        return [dataclasses.replace(r, system=baselines.title(r.system)) for r in scored]

    results: list[runner.Result] = []
    for dataset in datasets:
        scored = list(runner.evaluate(systems, dataset, common_words=model.words, **noise))
        if scored:
            print(f"{report.format_table(titled(scored))}\n", flush=True)
        results += scored
    if args.json:
        report.write_json(args.json, results, model=name, language=model.language)
        remember_output(args.json, command="eval")
    if args.plot:
        from rove_jax.evaluation.plot import write_plot

        write_plot(args.plot, titled(results))
        remember_output(args.plot, command="eval")
