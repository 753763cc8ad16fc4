"""Join each row of one table to the row of another that is most like it.

  rove match orders.csv products.csv --column name -o matched.csv
  rove match crm.xlsx billing.csv --column name,city --candidate-column client,town --threshold 0.6

The output has every row and column of the first table, then match_score and the matching row's
columns, each with match_ before its name. Those are empty for a row with no match.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rove_jax.cli import options, tables
from rove_jax.errors import RoveError
from rove_jax.io.table_writers import Cell

if TYPE_CHECKING:
    from rove_jax.io.tables import WholeTable
    from rove_jax.serving.matching.matcher import Matches

_DOUBTFUL = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("queries", help="the table whose rows look for a match, or a file of lines")
    parser.add_argument("candidates", help="the table to look in")
    tables.add_arguments(parser)
    parser.add_argument(
        "--candidate-column",
        type=options.names,
        action="extend",
        default=[],
        metavar="COLUMN",
        help="the second table's, if they have other names",
    )
    parser.add_argument(
        "--threshold",
        type=options.share,
        default=0,
        help="a lower score, from 0 to 1, is no match (default: 0)",
    )
    parser.add_argument(
        "-n",
        "--topn",
        type=options.count,
        default=1,
        help="matches for each row, each on a row of its own (default: 1)",
    )
    parser.add_argument(
        "--encoding",
        type=options.names,
        default=[],
        help="of both inputs, or of each as in cp1252,utf-8 (default: utf-8)",
    )


def run(args: argparse.Namespace) -> None:
    if args.queries == args.candidates == "-":
        raise RoveError("Only one of the two tables can come from standard input.")
    tables.check(args, [args.queries, args.candidates])

    from rove_jax.io.tables import is_list, read_whole

    encodings = args.encoding or ["utf-8"]
    left = read_whole(args.queries, args.column, encodings[0])
    columns = args.candidate_column or args.column
    if args.column and not args.candidate_column and is_list(args.candidates):
        print(f"Taking each line of {args.candidates} whole.", file=sys.stderr)
        columns = []
    right = read_whole(args.candidates, columns, encodings[-1], "--candidate-column")
    if not any(map(str.strip, right.texts)):
        raise RoveError(f"{args.candidates} has no text to match with.")
    model, topn = options.load_model(args.model), min(args.topn, len(right.rows))
    found = model.match(
        left.texts, right.texts, topn, threshold=args.threshold, meaning=args.meaning
    )
    added = [f"match_{name}" for name in ["score", *right.names]]
    tables.write(args, left.names, added, _joined(left, right, found))

    scores = found.scores[found.indices[:, 0] >= 0, 0]
    summary = f"Matched {len(scores):,} of {len(left.rows):,} rows."
    if not args.threshold and (doubtful := (scores < _DOUBTFUL).sum()):
        summary += f" {doubtful:,} scored under {_DOUBTFUL}: check those, or give --threshold."
    print(summary, file=sys.stderr)


def _joined(left: "WholeTable", right: "WholeTable", found: "Matches") -> Iterator[list[Cell]]:
    for row, indices, scores in zip(left.rows, found.indices, found.scores, strict=True):
        if indices[0] < 0:
            yield [*row, None, *[None for _ in right.names]]
        for index, score in zip(indices.tolist(), scores.tolist(), strict=True):
            if index >= 0:
                yield [*row, round(score, 4), *right.rows[index]]
