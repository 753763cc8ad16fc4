"""What `rove match` and `rove dedupe` share: tables in, and a table out."""

import argparse
import sys
from collections.abc import Iterable, Sequence

from rove_jax.cli import options
from rove_jax.io.atomic import replacing
from rove_jax.io.outputs import check_output, remember_output
from rove_jax.io.table_writers import Cell, table_ending, unused_names, write_table
from rove_jax.serving.matching import MEANING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        type=options.names,
        action="extend",
        default=[],
        help="the column to compare, or several as in name,address (default: text)",
    )
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        help="a .csv, .tsv, .xlsx or .jsonl file (default: CSV on standard output)",
    )
    parser.add_argument(
        "--meaning",
        type=options.share,
        default=MEANING,
        help=f"meaning's share in a score: 0 for codes, more for questions (default: {MEANING})",
    )
    options.add_model(parser)
    options.add_force(parser)


def check(args: argparse.Namespace, inputs: Iterable[str]) -> None:
    """Refuses a bad output before any work."""
    table_ending(args.output)
    if args.output != "-":
        sources = ["/dev/stdin" if path == "-" else path for path in inputs]
        check_output(args.output, sources, command=args.command, force=args.force)


def write(
    args: argparse.Namespace,
    kept: Sequence[str],
    added: Iterable[str],
    rows: Iterable[Sequence[Cell]],
) -> None:
    """Writes rows under the input's column names and then ours, which give way where they clash."""
    table = args.output, [*kept, *unused_names(added, kept)], rows
    if args.output == "-":
        write_table(sys.stdout.buffer, *table)
        return
    with replacing(args.output) as file:
        write_table(file, *table)
    remember_output(args.output, command=args.command)
