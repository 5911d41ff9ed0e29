"""Runs the independent steps of one board on several cores.

OpenCV, NumPy and onnxruntime release the interpreter's lock while they compute, so threads serve.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

First = TypeVar("First")
Second = TypeVar("Second")
Item = TypeVar("Item")

_helpers: ContextVar[Executor | None] = ContextVar("helpers", default=None)


@contextmanager
def helped_by(helpers: Executor | None) -> Iterator[None]:
    """Within the block, this thread shares its parallel steps with `helpers`.

    Elsewhere, and in the helpers themselves, such steps run one after another.
    """
    token = _helpers.set(helpers)
    try:
        yield
    finally:
        _helpers.reset(token)


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """The results of two steps. If both raise, the error is that of `first`.

    The calling thread starts on `second` at once, so that should be the longer one.
    """
    one, other = _run([first, second])
    return one, other


def parallel_map(step: Callable[[Item], First], items: Iterable[Item]) -> list[First]:
    """The step's result for each item. The error of the earliest item that has one is raised."""
    return _run([partial(step, item) for item in items])


def bands(length: int, most: int) -> list[slice]:
    """Cut `length` rows into nearly equal bands of at most so many, as items for `parallel_map`."""
    count = -(-length // most)
    return [slice(length * n // count, length * (n + 1) // count) for n in range(count)]


def _run(steps: list[Callable[[], Any]]) -> list[Any]:
    if not (helpers := _helpers.get()) or not steps:
        return [step() for step in steps]
    futures = [helpers.submit(step) for step in steps[:-1]] + [Future()]
    # Helpers work from the first step and this thread from the last. It never waits for a step
    # that nobody has begun, so steps can nest, and busy helpers cost nothing.
    for index in reversed(range(len(steps))):
        if futures[index].cancel():
            futures[index] = _run_here(steps[index])
    wait(futures)
    return [future.result() for future in futures]


def _run_here(step: Callable[[], First]) -> Future[First]:
    outcome: Future[First] = Future()
    try:
        outcome.set_result(step())
    except Exception as error:
        outcome.set_exception(error)
    return outcome
