"""Scores a RoVe model: the same as `rove eval`."""

import sys

from rove_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
