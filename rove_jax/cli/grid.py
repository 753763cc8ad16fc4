"""Train and score every experiment of the papers, and write the page of results.

  rove grid --words 1e6 --page docs/papers.md

Repeating the command resumes it. --config.NAME=VALUE changes a setting in every run.
"""

import argparse
import shlex
from pathlib import Path

from rove_jax.cli import options
from rove_jax.cli.evaluate import baseline_files
from rove_jax.io.outputs import check_output, remember_output

_LANGUAGES = ["en", "ru", "tr"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--words",
        type=options.count,
        default=1_000_000,
        help="the budget of each network's last stage (default: 1e6)",
    )
    parser.add_argument(
        "--workdir", type=Path, default=Path("runs/grid"), help="default: runs/grid"
    )
    parser.add_argument(
        "--page", type=Path, help="the Markdown file to write (default: papers.md in the workdir)"
    )
    parser.add_argument(
        "--languages", type=options.names, default=_LANGUAGES, help="default: en,ru,tr"
    )
    parser.add_argument(
        "--only", type=options.names, default=[], help="the experiments to run, such as bisru,cnn"
    )
    parser.add_argument("--baselines", type=options.names, default=[], help="as for rove eval")
    parser.add_argument(
        "--seeds",
        type=options.count,
        default=3,
        help="how often each network is trained, and the noise drawn (default: 3)",
    )
    parser.add_argument(
        "--rounds",
        type=options.count,
        default=2,
        help="how many budgets, each twice the last, a network is scored at (default: 2)",
    )
    parser.add_argument(
        "--data", choices=["sample"], help="score on the built-in sample, to try the command"
    )
    options.add_force(parser)


def _command(args: argparse.Namespace) -> str:
    """The command with every flag that the results depend on."""
    flags = {
        "words": args.words,
        "seeds": args.seeds,
        "rounds": args.rounds,
        "languages": "" if args.languages == _LANGUAGES else ",".join(args.languages),
        "only": ",".join(args.only),
        "baselines": ",".join(args.baselines),
        "data": args.data,
    }
    given = [part for name, value in flags.items() if value for part in (f"--{name}", str(value))]
    settings = [f"--config.{name}={value}" for name, value in args.overrides.items()]
    return shlex.join(["rove", "grid", *given, *settings])


def run(args: argparse.Namespace) -> None:
    from rove_jax.evaluation.grid.experiments import Grid
    from rove_jax.evaluation.grid.page import PICTURES, picture_path, write_page
    from rove_jax.evaluation.grid.sharing import compiling_once

    page = args.page or args.workdir / "papers.md"
    inputs = [args.overrides.get("data.corpus"), *baseline_files(args.baselines)]
    for output in [page, *(picture_path(page, name) for name in PICTURES)]:
        if output.exists():  # A missing folder will be made.
            check_output(output, inputs, command="grid", force=args.force)
    grid = Grid(args.workdir, args.words, args.seeds, args.overrides, bool(args.data), args.rounds)
    with compiling_once():
        results = {
            language: grid.run(language, args.only, args.baselines) for language in args.languages
        }
    for output in write_page(page, results, _command(args), args.words):
        remember_output(output, command="grid")
    print(f"Wrote {page}")
