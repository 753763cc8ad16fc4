"""Keeping freed memory in the process, which matters to XLA on a CPU."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory(largest: int = 1 << 28) -> None:
    """Stops glibc from handing each step's scratch space back, to be faulted in again next step.

    Arrays of more than `largest` bytes are still handed back. It affects the whole process, so only
    training and the command line call it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, largest)
        mallopt(_TRIM_THRESHOLD, 1 << 29)
        mallopt(_ARENA_MAX, 1)
