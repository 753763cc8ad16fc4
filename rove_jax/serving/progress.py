"""A progress bar for long jobs."""

import contextlib
import sys
from collections.abc import Callable, Iterator

_QUIET_SECONDS = 2


@contextlib.contextmanager
def progress_bar(
    is_wanted: bool | None, total: int | None, title: str = ""
) -> Iterator[Callable[[int], object]]:
    """Gives a function that counts finished texts. None shows a long job's bar on a terminal."""
    is_terminal = is_wanted is None and sys.stderr is not None and sys.stderr.isatty()
    if not (is_wanted or is_terminal):
        yield lambda _: None
        return
    from tqdm import tqdm

    delay = 0 if is_wanted else _QUIET_SECONDS
    with tqdm(desc=title, total=total, unit=" texts", delay=delay) as bar:
        yield bar.update
