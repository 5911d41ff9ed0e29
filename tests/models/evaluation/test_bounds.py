"""Confidence bounds, against the binomial distribution and the tables of quality engineers."""

from math import comb

import pytest

from models.evaluation.bounds import Rate, percent, percent_up


@pytest.mark.parametrize(("mistakes", "boards"), [(0, 1), (0, 40), (1, 10), (6, 60), (99, 100)])
def test_at_the_bound_so_few_mistakes_happen_one_time_in_twenty(mistakes, boards):
    p = Rate(mistakes, boards).upper_bound
    chance = sum(comb(boards, k) * p**k * (1 - p) ** (boards - k) for k in range(mistakes + 1))
    assert chance == pytest.approx(0.05)


def test_no_boards_and_only_mistakes_prove_nothing():
    assert (Rate(0, 0).upper_bound, Rate(0, 0).observed, Rate(3, 3).upper_bound) == (1, None, 1)


@pytest.mark.parametrize(
    ("rate", "limit", "more"),
    [
        (Rate(0, 0), 0.05, 59),
        (Rate(0, 40), 0.01, 299 - 40),
        (Rate(1, 40), 0.05, 93 - 40),
        (Rate(0, 59), 0.05, 0),
        (Rate(0, 0), 1e-6, 2_995_731),
    ],
)
def test_more_boards_follow_the_success_run_tables(rate, limit, more):
    assert rate.more_boards_for(limit) == more


def test_a_printed_bound_is_never_lower_than_the_bound():
    assert [percent(share) for share in (0, 0.02, 0.07211, 1, 5e-6)] == [
        *("0%", "2%", "7.21%", "100%", "0.0005%")
    ]
    assert [percent_up(share) for share in (0.07211, 0.05, 0.010001, 1)] == [
        *("7.22%", "5%", "1.01%", "100%")
    ]
