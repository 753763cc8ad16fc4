"""Train a model, or resume or extend a run.

  rove train --language it --corpus text/ --teacher sentence-transformers/NAME
  rove train --init-from en --corpus tickets.csv --column body --workdir runs/tickets
  rove train --config en_bisru --config.model.encoder=cnn --config.train.words=5e6

Any setting can be given as --config.NAME=VALUE; docs/configuration.md lists them.
"""

import argparse
import contextlib
import sys
from typing import Any

from rove_jax.cli import options
from rove_jax.io.allocator import LARGEST_SCRATCH, keep_freed_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--language", metavar="CODE", help="of a new model, such as it or el")
    parser.add_argument(
        "--init-from", metavar="MODEL", help="a shipped model or a folder, to add the corpus to"
    )
    parser.add_argument("--config", help="a config file, or a built-in one's name")
    parser.add_argument(
        "--teacher",
        metavar="NAME",
        help="a sentence-transformers model, or a word2vec or GloVe file, to learn meaning from",
    )
    parser.add_argument("--workdir", help="the run's folder (default: one in runs/)")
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
    from rove_jax.training.config_files import read_config, without_file

    flags = {
        "language": args.language,
        "init_from": args.init_from,
        "targets.teacher": args.teacher,
        "workdir": args.workdir,
        "data.corpus": args.corpus,
        "data.column": args.column,
        "data.encoding": args.encoding,
    }
    settings = args.overrides | {name: value for name, value in flags.items() if value}
    config = read_config(args.config, settings) if args.config else without_file(settings)

    import jax

    from rove_jax.serving.embedder import Embedder, load
    from rove_jax.training.data.held_out import describe_scores, example_corrections
    from rove_jax.training.engine.cluster import joined_hosts
    from rove_jax.training.pipeline import run_training

    keep_freed_memory(LARGEST_SCRATCH)
    sys.unraisablehook = _without_late_writes
    is_shared = args.distributed or args.coordinator or args.hosts or args.host_index is not None
    hosts = joined_hosts(args.coordinator, args.hosts, args.host_index)
    with hosts if is_shared else contextlib.nullcontext():
        model = Embedder(run_training(config))
    if jax.process_index():  # Only the first host has the run's folder.
        return
    print(f'Saved. Load it with rove_jax.load("{config.workdir}").')
    print("Misspellings, and the words nearest to them:")
    old = set(load(config.init_from).saved.words) if config.init_from else set()
    for typo, neighbors in example_corrections(model, old).items():
        print(f"  {typo:<16} -> " + ", ".join(f"{word} {score:.2f}" for word, score in neighbors))
    print(describe_scores(model.saved.training["held_out"]))
