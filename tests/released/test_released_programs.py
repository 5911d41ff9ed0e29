"""The Python that a release's manual showed still runs, and means what it meant."""

import dataclasses

import numpy as np
import pytest

import fedaoi
from federation.engine import Aggregation, GlobalModel
from federation.local import LocalRound
from federation.strategies import make_strategy
from federation.update import LocalPlan
from tests.released.releases import RELEASES
from tests.released.surface import pinned, python
from tests.support.python import run_python, write_example_pictures

# The first release's manual showed no Python.
with_python = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)


@with_python
def test_the_manuals_program_fails_a_faulty_board_in_each_way(release, tmp_path, backbone):
    write_example_pictures(tmp_path)
    printed = run_python(release / "manual.py.txt", folder=tmp_path).splitlines()
    verdicts = [word for line in printed if (word := line.split()[0]) in ("pass", "fail", "error")]
    assert len(verdicts) >= 3 and set(verdicts) == {"fail"}


@with_python
def test_every_name_and_attribute_that_the_manual_gave_is_kept(release):
    assert list(python.broken(pinned(release, "python"))) == []


def test_a_recipe_keeps_the_defaults_that_the_manual_gave():
    defaults = dataclasses.asdict(fedaoi.Recipe())
    assert defaults["false_rejects"] == 0.05
    unset = ("golden", "reference", "thresholds", "ignore", "bit_depth", "scale")
    assert not any(defaults[name] for name in unset)


def test_the_round_engines_example_averages_the_sites():
    weights, rounds, samples = {"w": np.zeros(4, np.float32)}, 2, 10
    strategy, plan, sites = make_strategy("fedavg"), LocalPlan(steps=1), {"a": 0.01, "b": 0.02}

    def train(site, hook):
        return {"w": model.weights["w"] + sites[site]}

    model = GlobalModel(weights)
    for _ in range(rounds):
        aggregation = Aggregation(strategy, model, plan)
        for site in sites:
            local = LocalRound(plan, model.weights, model.correction(site))
            aggregation.add(local.update(site, train(site, hook=local.hook), samples, plan.steps))
        model = aggregation.finish().global_model

    assert model.weights["w"] == pytest.approx([0.03] * 4)
