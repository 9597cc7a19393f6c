"""Tuning the C allocator for a process that makes the same large arrays again and again."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Reuse freed memory, rather than return it to the system. Call it before any thread starts.

    On a virtual machine, getting the pages back can take longer than a forecast does.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in {M_TRIM_THRESHOLD: 2**31 - 1, M_MMAP_MAX: 0, M_ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)
