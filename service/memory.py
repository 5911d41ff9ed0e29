"""Handing freed memory back to the system."""

import ctypes


def release_freed_memory() -> None:
    """Return freed memory to the operating system.

    glibc keeps what was freed in the middle of its heaps. Other C libraries lack the call.
    """
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
