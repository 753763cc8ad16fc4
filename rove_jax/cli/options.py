"""Flags that several subcommands share."""

import argparse
import csv
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rove_jax.serving.embedder import Embedder


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m",
        "--model",
        default="en",
        help="a language's code, such as de, or a model or run folder (default: en)",
    )


def load_model(name: str, reason: str = "") -> "Embedder":
    """Loads what --model names, and says so on standard error, with `reason` for the choice."""
    from rove_jax.serving.embedder import load

    model = load(name)
    details = ", ".join(filter(None, [f"language {model.language}", reason]))
    print(f"Model: {name} ({details})", file=sys.stderr)
    return model


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace a file that this command did not write"
    )


def add_encoding(parser: argparse.ArgumentParser, default: str | None = "utf-8") -> None:
    parser.add_argument(
        "--encoding", default=default, help="of the input, such as cp1251 (default: utf-8)"
    )


def add_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", help="the column to read from a table (default: text)")


def names(text: str) -> list[str]:
    """Names with commas between them. One that holds a comma stands in double quotes."""
    found = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name.strip() for name in found if name.strip()]


def fraction(text: str) -> float:
    """A number, which may be written as 80%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def share(text: str) -> float:
    if not 0 <= (value := fraction(text)) <= 1:
        raise argparse.ArgumentTypeError(f"expected 0 to 1, as in 0.8 or 80%, but got {text}")
    return value


def count(text: str) -> int:
    """A whole number of at least 1, which may be written as 1e6."""
    if not (float(text) >= 1 and float(text).is_integer()):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, but got {text}")
    return int(float(text))
