"""Trains a RoVe model: the same as `rove train`."""

import sys

from rove_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
