"""Show the words, or the lines of a file, that are nearest to each query.

  rove similar recieve
  rove similar "wireles keybaord" --among products.csv --column name

Each line of output is a query, a score and a neighbour, separated by tabs. The score is a cosine
or, with --among, that of rove match.
"""

import argparse

from rove_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="+", help="a word or a text; - reads one query a line from standard input"
    )
    parser.add_argument(
        "--among", metavar="FILE", help="the texts to search (default: the model's words)"
    )
    parser.add_argument(
        "-n", "--topn", type=options.count, default=10, help="neighbours to show (default: 10)"
    )
    options.add_model(parser)
    options.add_column(parser)
    options.add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    from rove_jax.io.lines import read_lines
    from rove_jax.io.tables import read_texts

    model = options.load_model(args.model)
    queries = list(read_lines("-", args.encoding)) if args.query == ["-"] else args.query
    among = (
        filter(str.strip, read_texts(args.among, args.column, args.encoding))
        if args.among
        else None
    )
    for query, neighbors in zip(
        queries, model.most_similar(queries, args.topn, candidates=among), strict=True
    ):
        for text, score in neighbors:
            print(" ".join(query.split()), f"{score:.4f}", " ".join(text.split()), sep="\t")
