"""Write a vector for each line of a file, or for each row of a table's column.

rove embed tickets.txt -o vectors.npy
rove embed tickets.csv --column body --model ru -o vectors.jsonl
echo "helo wrld" | rove embed
"""

import argparse
import sys
from pathlib import Path

from rove_jax.cli import options
from rove_jax.errors import RoveError
from rove_jax.io.allocator import keep_freed_memory
from rove_jax.io.atomic import replacing
from rove_jax.io.outputs import check_output, remember_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        nargs="?",
        default="-",
        help="a file, plain or compressed (default: standard input)",
    )
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        help="a .npy or .jsonl file (default: JSON lines on standard output)",
    )
    options.add_model(parser)
    options.add_column(parser)
    options.add_encoding(parser)
    parser.add_argument("--normalize", action="store_true", help="scale each vector to length 1")
    options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    kind = ".jsonl" if args.output == "-" else Path(args.output).suffix.lower()
    if kind not in (".npy", ".jsonl", ".ndjson"):
        raise RoveError(f"The output is a .npy or .jsonl file, but got {args.output}.")
    if args.output != "-":
        source = "/dev/stdin" if args.input == "-" else args.input
        check_output(args.output, [source], command="embed", force=args.force)

    from rove_jax.io.tables import read_texts
    from rove_jax.io.writers import write_json_lines, write_npy

    model = options.load_model(args.model)
    keep_freed_memory(largest=12_000_000)  # Each new word cache would leave a hole in the heap.
    texts = read_texts(args.input, args.column, args.encoding)
    blocks = model.encode_stream(texts, normalize=args.normalize)
    if args.output == "-":
        write_json_lines(sys.stdout.buffer, blocks)
        return
    with replacing(args.output) as file:
        if kind == ".npy":
            write_npy(file, blocks, model.dim)
        else:
            write_json_lines(file, blocks)
    remember_output(args.output, command="embed")
