"""Give the same group number to the rows of a table that stand for the same thing.

  rove dedupe contacts.csv --column name,address -o groups.csv

The output has every row and column of the input, then group and group_size. No row is removed.
"""

import argparse
import sys

from rove_jax.cli import options, tables
from rove_jax.serving.matching import DUPLICATES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", nargs="?", default="-", help="a table or a file of lines (default: standard input)"
    )
    tables.add_arguments(parser)
    parser.add_argument(
        "--threshold",
        type=options.share,
        default=DUPLICATES,
        help=f"the least score within a group; a lower one groups more (default: {DUPLICATES})",
    )
    options.add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    tables.check(args, [args.input])

    import numpy as np

    from rove_jax.io.tables import read_whole

    table = read_whole(args.input, args.column, args.encoding)
    model = options.load_model(args.model)
    groups = model.deduplicate(table.texts, threshold=args.threshold, meaning=args.meaning)
    sizes = np.bincount(groups)
    labelled = zip(table.rows, groups.tolist(), sizes[groups].tolist(), strict=True)
    rows = ([*row, group, size] for row, group, size in labelled)
    tables.write(args, table.names, ["group", "group_size"], rows)
    summary = f"{len(groups):,} rows, {len(sizes):,} groups, {(sizes > 1).sum():,} with duplicates."
    print(summary, "A lower --threshold groups more.", file=sys.stderr)
