"""Export word vectors in word2vec format, or the network as StableHLO.

rove export vectors.txt
rove export vectors.bin --words my_words.txt --model tr
rove export network.stablehlo
"""

import argparse
from pathlib import Path

from rove_jax.cli import options
from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.outputs import check_output, remember_output

_FORMATS = {".txt": "text", ".vec": "text", ".bin": "binary", ".stablehlo": "stablehlo"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", help=f"the file to write: {', '.join(_FORMATS)}")
    parser.add_argument(
        "--format", choices=["text", "binary", "stablehlo"], help="default: by the file's ending"
    )
    parser.add_argument(
        "--words", metavar="FILE", help="one word a line (default: the model's words)"
    )
    options.add_model(parser)
    options.add_column(parser)
    options.add_encoding(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    source = "/dev/stdin" if args.words == "-" else args.words
    check_output(args.output, [source], command="export", force=args.force)
    kind = args.format or _FORMATS.get(Path(args.output).suffix.lower())
    if kind is None:
        raise RoveError(f"Give --format, or a file name that ends in {', '.join(_FORMATS)}.")

    from rove_jax.io.tables import read_texts
    from rove_jax.io.writers import write_word2vec

    model = options.load_model(args.model)
    if kind == "stablehlo":
        with needs_extra("train", "The StableHLO export"):
            from rove_jax.export import write_stablehlo

            write_stablehlo(args.output, model.saved)
    else:
        listed = read_texts(args.words, args.column, args.encoding) if args.words else model.words
        words = list(dict.fromkeys(filter(None, map(str.strip, listed))))
        write_word2vec(args.output, words, model.encode(words), binary=kind == "binary")
    remember_output(args.output, command="export")
