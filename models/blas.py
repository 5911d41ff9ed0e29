"""Keeps NumPy's matrix library to one thread while a board is judged.

After each small product its idle threads spin for a while, on the cores that the network needs.
"""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit NumPy's matrix library to one thread, in the whole process, until the block ends."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
