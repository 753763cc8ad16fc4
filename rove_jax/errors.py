"""The one exception for faults that the user can mend."""

import contextlib
from collections.abc import Iterator


class RoveError(ValueError):
    """Bad input or settings. The command line prints the message without a traceback."""


class MissingExtra(RoveError, ImportError):
    """An optional library is not installed. Programs that try an import catch it as usual."""


@contextlib.contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Turns a missing library into one line: Training needs flax: pip install ".[train]"."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "another library").partition(".")[0]
        if library == "rove_jax":  # No extra would mend that.
            raise
        raise MissingExtra(f'{what} needs {library}: pip install ".[{extra}]"') from error
