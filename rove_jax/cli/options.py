"""Flags that several subcommands share."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", "--model", default="en", help="en, ru, tr, or a model or run folder (default: en)"
    )


def add_encoding(parser: argparse.ArgumentParser, default: str | None = "utf-8") -> None:
    parser.add_argument(
        "--encoding", default=default, help="of the input, such as cp1251 (default: utf-8)"
    )


def add_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column", help="the column of a CSV, TSV or JSON-lines input (default: text)"
    )


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def count(text: str) -> int:
    """A whole number of at least 1, which may be written as 1e6."""
    if not (float(text) >= 1 and float(text).is_integer()):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, but got {text}")
    return int(float(text))
