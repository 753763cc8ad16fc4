"""Train and score every experiment of the papers, and write the page of results.

  rove grid --words 1e6 --page docs/papers.md

Repeating the command resumes it. --config.NAME=VALUE changes a setting in every run.
"""

import argparse
from pathlib import Path

from rove_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--words",
        type=options.count,
        default=1_000_000,
        help="each network's budget (default: 1e6)",
    )
    parser.add_argument(
        "--workdir", type=Path, default=Path("runs/grid"), help="default: runs/grid"
    )
    parser.add_argument(
        "--page", type=Path, help="the Markdown file to write (default: papers.md in the workdir)"
    )
    parser.add_argument(
        "--languages", type=options.names, default=["en", "ru", "tr"], help="default: en,ru,tr"
    )
    parser.add_argument(
        "--only", type=options.names, default=[], help="the experiments to run, such as bisru,cnn"
    )
    parser.add_argument("--baselines", type=options.names, default=[], help="as for rove eval")
    parser.add_argument("--seeds", type=options.count, default=3, help="noise seeds (default: 3)")
    parser.add_argument(
        "--data", choices=["sample"], help="score on the built-in sample, to try the command"
    )


def run(args: argparse.Namespace) -> None:
    from rove_jax.evaluation.grid.experiments import Grid
    from rove_jax.evaluation.grid.page import write_page

    grid = Grid(args.workdir, args.words, args.seeds, args.overrides, is_sample=bool(args.data))
    results = {
        language: grid.run(language, args.only, args.baselines) for language in args.languages
    }
    page = args.page or args.workdir / "papers.md"
    write_page(page, results, grid)
    print(f"Wrote {page}")
