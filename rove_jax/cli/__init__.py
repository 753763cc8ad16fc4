"""The `rove` command. Each subcommand imports the library only once it runs, so help is instant."""

import argparse
import contextlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

import rove_jax
from rove_jax.cli import dedupe, embed, evaluate, export, grid, match, similar, train
from rove_jax.errors import RoveError, needs_extra
from rove_jax.io.allocator import keep_freed_memory

_COMMANDS = {
    "train": train,
    "eval": evaluate,
    "embed": embed,
    "similar": similar,
    "match": match,
    "dedupe": dedupe,
    "export": export,
    "grid": grid,
}
_NEED_TRAINING_EXTRA = {"train": "Training", "eval": "Evaluation", "grid": "The grid"}


class _Terminated(KeyboardInterrupt):
    number = signal.SIGTERM


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="rove", description="Word and text vectors that survive misspelling."
    )
    parser.add_argument("--version", action="version", version=rove_jax.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        about = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=about.partition("\n")[0],
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
    args, rest = parser.parse_known_args(argv)
    args.overrides = {}
    for argument in rest:
        name, has_value, value = argument.partition("=")
        if not (name.startswith("--config.") and has_value and args.command in ("train", "grid")):
            hint = f"; write {name}=VALUE" if name.startswith("--config.") and not has_value else ""
            commands.choices[args.command].error(f"unrecognized argument {argument}{hint}")
        args.overrides[name.removeprefix("--config.")] = value
    return args


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """SIGTERM stops a command as Ctrl-C does, so that its partial files are removed."""

    def stop(number: int, frame: object) -> None:
        raise _Terminated

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, stop)
            stack.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        yield


def _run(args: argparse.Namespace) -> None:
    with _unwinding_on_sigterm(), contextlib.ExitStack() as stack:
        if what := _NEED_TRAINING_EXTRA.get(args.command):
            stack.enter_context(needs_extra("train", what))
        _COMMANDS[args.command].run(args)
        sys.stdout.flush()


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for bad input, or 128 plus the number of a signal. Bad usage exits with 2."""
    args = _parse(argv)
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # Whatever the locale.
    warnings.formatwarning = lambda message, *_, **__: f"rove: warning: {message}\n"
    try:
        _run(args)
    except BrokenPipeError:
        # Python would report the closed pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RoveError, OSError) as error:
        print(f"rove: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(f"\nrove: stopped. {stop}".rstrip(), file=sys.stderr)
        return 128 + getattr(stop, "number", signal.SIGINT)
    return 0
