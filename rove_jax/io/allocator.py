"""When glibc hands freed memory back to the system. Elsewhere these do nothing."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8

LARGEST_SCRATCH = 10**9
"""For training. A step's scratch space is one array, of 550 MB for 128 rows of the papers' LSTM."""


def keep_freed_memory(largest: int = 1 << 28) -> None:
    """Stops glibc from handing each step's scratch space back, to be faulted in again next step.

    Arrays of more than `largest` bytes are still handed back. It affects the whole process, so only
    the command line and our own workers call it. Threads that are running already gain nothing.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, largest)
        mallopt(_TRIM_THRESHOLD, max(2 * largest, 1 << 29))
        mallopt(_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Hands back the holes that finished work has left in the heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
