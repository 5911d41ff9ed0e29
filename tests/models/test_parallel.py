import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from models.parallel import helped_by, parallel_map, side_by_side


@pytest.fixture
def helper():
    with ThreadPoolExecutor(1) as pool, helped_by(pool):
        yield pool


def fail(message):
    raise ValueError(message)


def test_two_steps_run_at_the_same_time(helper):
    both = threading.Barrier(2, timeout=30)
    assert sorted(side_by_side(both.wait, both.wait)) == [0, 1]


def test_with_no_helpers_steps_run_in_order_on_the_caller_s_thread():
    ran = []
    parallel_map(lambda number: ran.append((number, threading.get_ident())), range(3))
    assert ran == [(number, threading.get_ident()) for number in range(3)]


def test_steps_nest_and_never_wait_for_a_busy_helper(helper):
    helper.submit((free := threading.Event()).wait, 30)
    table = parallel_map(lambda row: parallel_map(lambda column: (row, column), "ab"), range(2))
    free.set()
    assert table == [[(0, "a"), (0, "b")], [(1, "a"), (1, "b")]]


def test_the_first_step_s_error_is_raised_even_if_it_comes_last(helper):
    second_failed = threading.Event()

    def second():
        second_failed.set()
        fail("second")

    with pytest.raises(ValueError, match="first"):
        side_by_side(lambda: second_failed.wait(30) and fail("first"), second)
    with pytest.raises(ValueError, match="second"):
        side_by_side(lambda: None, second)
