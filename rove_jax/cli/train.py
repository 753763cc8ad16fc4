"""Train a model, or resume or extend a run.

  rove train --config tr_bisru
  rove train --config en_bisru --corpus tickets.csv --column body --workdir runs/tickets
  rove train --config en_bisru --config.model.encoder=cnn --config.train.words=5e6

Any setting can be given as --config.NAME=VALUE; docs/configuration.md lists them.
"""

import argparse
import contextlib
import sys
from typing import Any

from rove_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a config file, or a built-in one's name")
    parser.add_argument("--workdir", help="the run's folder (default: runs/NAME_OF_THE_CONFIG)")
    parser.add_argument(
        "--corpus",
        nargs="+",
        action="extend",
        help="files, folders, globs or the name of a data set",
    )
    options.add_column(parser)
    options.add_encoding(parser, default=None)
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument("--distributed", action="store_true", help="join the cluster's other hosts")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the first host's address")
    hosts.add_argument("--hosts", type=options.count, help="how many hosts there are")
    hosts.add_argument("--host-index", type=int, help="this host's number, from 0")


def _without_late_writes(unraisable: Any) -> None:
    """Once a checkpoint has failed, each write still under way finds Orbax's event loop closed."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def run(args: argparse.Namespace) -> None:
    from rove_jax.training.config_files import read_config

    flags = {
        "workdir": args.workdir,
        "data.corpus": args.corpus,
        "data.column": args.column,
        "data.encoding": args.encoding,
    }
    config = read_config(args.config, args.overrides | {k: v for k, v in flags.items() if v})

    from rove_jax.serving.embedder import Embedder
    from rove_jax.training.data.held_out import example_corrections
    from rove_jax.training.engine.devices import joined_hosts
    from rove_jax.training.pipeline import run_training

    sys.unraisablehook = _without_late_writes
    is_shared = args.distributed or args.coordinator or args.hosts or args.host_index is not None
    hosts = joined_hosts(args.coordinator, args.hosts, args.host_index)
    with hosts if is_shared else contextlib.nullcontext():
        model = Embedder(run_training(config))
    print(f'Saved. Load it with rove_jax.load("{config.workdir}").')
    print("Misspellings, and the words nearest to them:")
    for typo, neighbors in example_corrections(model).items():
        print(f"  {typo:<16} -> " + ", ".join(f"{word} {score:.2f}" for word, score in neighbors))
