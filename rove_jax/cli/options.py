"""Flags that several subcommands share."""

import argparse
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rove_jax.serving.embedder import Embedder


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", "--model", default="en", help="en, ru, tr, or a model or run folder (default: en)"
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
    return [name.strip() for name in text.split(",") if name.strip()]


def count(text: str) -> int:
    """A whole number of at least 1, which may be written as 1e6."""
    if not (float(text) >= 1 and float(text).is_integer()):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, but got {text}")
    return int(float(text))
