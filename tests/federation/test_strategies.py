import numpy as np
import pytest
import torch
from torch import nn

from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.local import LocalRound
from federation.screening import NO_LIMITS
from federation.strategies import STRATEGIES, make_strategy
from federation.tensors import Layout
from federation.update import Update
from models.training.loop import run_steps

torch.set_num_threads(1)


def vector(*values):
    return np.array(values, np.float32)


def run_round(strategy, global_model, updates, enrolled=None):
    aggregation = Aggregation(strategy, global_model, strategy.plan(100), NO_LIMITS)
    for update in updates:
        aggregation.add(update)
    return aggregation.finish(enrolled).global_model


def two_updates(controls=False):
    """Shares of 1/4 and 3/4, so the mean deltas are w: (4, -1) and bn.running_var: -0.625."""
    rows = [("a", 10, 1, (1, 2), -0.25, (4, 0)), ("b", 30, 3, (5, -2), -0.75, (0, 8))]
    return [
        Update(
            site,
            samples,
            steps,
            {"w": vector(*w), "bn.running_var": vector(variance)},
            {"w": vector(*control)} if controls else {},
        )
        for site, samples, steps, w, variance, control in rows
    ]


START = {"w": vector(10, 20), "bn.running_var": vector(1), "bn.num_batches_tracked": np.array(7)}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("fedavg", {}, (14, 19)),
        ("fedprox", {}, (14, 19)),
        ("scaffold", {}, (14, 19)),
        # Efforts 1 and 3, with a mean of 2.5: 2.5 * ((1, 2) / 4 + (5, -2) / 4).
        ("fednova", {"sgd_momentum": 0}, (13.75, 20)),
        # Efforts 1 and 1 + 1.5 + 1.75 = 4.25, with a mean of 3.4375.
        ("fednova", {"sgd_momentum": 0.5}, (10 + 3.4375 * (0.25 + 15 / 17), 20 + 3.4375 * 5 / 34)),
        ("fedavgm", {"server_rate": 2}, (18, 18)),
        # m = D / 10 and sqrt(v) = |D| / 10.
        ("fedadam", {"server_rate": 1, "tau": 0.1}, (10.8, 19.5)),
    ],
)
def test_one_round_by_hand(name, options, expected):
    global_model = run_round(
        make_strategy(name, **options), GlobalModel(START), two_updates(name == "scaffold")
    )
    assert global_model.weights["w"] == pytest.approx(expected)
    assert global_model.weights["bn.running_var"] == pytest.approx([0.375])
    assert global_model.weights["bn.num_batches_tracked"] == 7


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        # v = D, then 1.5 D.
        ("fedavgm", {"beta": 0.5}, (20, 17.5)),
        # m = D / 2 then 3 D / 4, and v = 3 D^2 / 4 then 15 D^2 / 16.
        (
            "fedadam",
            {"server_rate": 1, "tau": 1e-9, "beta1": 0.5, "beta2": 0.25},
            (10 + 3**-0.5 + 0.6**0.5, 20 - 3**-0.5 - 0.6**0.5),
        ),
    ],
)
def test_server_optimisers_remember_but_leave_statistics_alone(name, options, expected):
    global_model = GlobalModel(START | {"bn.running_var": vector(2)})
    for _ in range(2):
        global_model = run_round(make_strategy(name, **options), global_model, two_updates())
    assert global_model.weights["w"] == pytest.approx(expected)
    assert global_model.weights["bn.running_var"] == pytest.approx([0.75])


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("median", (1, 2, 6, 7, 500), 6),
        ("median", (1, 2, 6, 500), 4),
        ("trimmed_mean", (1, 2, 6, 7, 500), 5),
        ("trimmed_mean", (1, 2, 500), 2),
        ("trimmed_mean", (1, 2), 1.5),
    ],
)
def test_robust_strategies_by_hand(name, values, expected, monkeypatch):
    monkeypatch.setattr("federation.pools.SLAB_VALUES", 1)
    updates = [
        Update(str(v), 10 * v, 1, {"w": vector(v, -v), "bn.running_var": vector(v)}) for v in values
    ]
    global_model = run_round(make_strategy(name), GlobalModel(START), updates)
    assert global_model.weights["w"] == pytest.approx([10 + expected, 20 - expected])
    assert global_model.weights["bn.running_var"] == pytest.approx([1 + expected])


def test_scaffolds_control_is_the_mean_over_all_enrolled_sites():
    strategy = make_strategy("scaffold")
    a, b = two_updates(controls=True)
    global_model = run_round(
        strategy,
        GlobalModel(START | {"bn.running_var": vector(9)}),
        [a],
        enrolled={"a": 10, "b": 30},
    )
    assert global_model.correction("a")["w"] == pytest.approx([1 - 4, 0])
    assert global_model.correction("b")["w"] == pytest.approx([1, 0])
    global_model = run_round(strategy, global_model, [b])
    assert global_model.correction("a")["w"] == pytest.approx([1 - 4, 6])
    assert global_model.correction("newcomer")["w"] == pytest.approx([1, 6])
    global_model = run_round(strategy, global_model, [b], enrolled={"b": 30})
    assert global_model.correction("b")["w"] == pytest.approx([0, 0])


def test_hooks_by_hand():
    parameter = nn.Parameter(torch.tensor([3.0]))
    global_model = {"w": vector(1)}
    prox = LocalRound(make_strategy("fedprox", mu=0.5).plan(2), global_model)
    parameter.grad = torch.tensor([10.0])
    prox.hook({"w": parameter})
    assert parameter.grad.item() == 10 + 0.5 * (3 - 1)

    scaffold = LocalRound(make_strategy("scaffold").plan(2), global_model, {"w": vector(-4)})
    for raw in (10.0, 20.0):
        parameter.grad = torch.tensor([raw])
        scaffold.hook({"w": parameter})
        assert parameter.grad.item() == raw - 4
    assert scaffold.update("a", {"w": vector(3)}, 1, 2).control["w"] == [15]


def federate(strategy, module, losses, rounds, steps, rate):
    """`losses` and `steps` are by site. All sites have equal samples."""
    global_model = GlobalModel(
        {name: value.numpy().copy() for name, value in module.state_dict().items()}
    )
    layout = Layout.of(global_model.weights, buffers=dict(module.named_buffers()))
    plan = strategy.plan(max(steps.values()), rate)
    for _ in range(rounds):
        aggregation = Aggregation(strategy, global_model, plan, NO_LIMITS, layout)
        for site, loss in losses.items():
            module.load_state_dict(
                {name: torch.tensor(v) for name, v in global_model.weights.items()}
            )
            local = LocalRound(plan, global_model.weights, global_model.correction(site), layout)
            optimizer = torch.optim.SGD(module.parameters(), momentum=plan.momentum)
            run_steps(module, loss, range(steps[site]), optimizer, [rate] * steps[site], local.hook)
            trained = {name: value.numpy().copy() for name, value in module.state_dict().items()}
            aggregation.add(local.update(site, trained, 1, steps[site]))
        global_model = aggregation.finish().global_model
    return global_model.weights


def solve_quadratic(name, steps, rate, rounds=60, momentum=0.0, **options):
    """Site a has (w - 0)^2 / 2 and site b has 3 (w - 4)^2 / 2, so the optimum is 3."""
    module = nn.Module()
    module.w = nn.Parameter(torch.tensor(-1.0))
    losses = {"a": lambda m, _: m.w**2 / 2, "b": lambda m, _: 3 * (m.w - 4) ** 2 / 2}
    strategy = make_strategy(name, optimizer="sgd", sgd_momentum=momentum, **options)
    steps = dict(zip(losses, steps, strict=True))
    return float(federate(strategy, module, losses, rounds, steps, rate)["w"])


@pytest.mark.parametrize("name", STRATEGIES)
def test_with_one_local_step_every_strategy_finds_the_optimum(name):
    options = {"server_rate": 0.5, "beta1": 0.5, "tau": 0.1} if name == "fedadam" else {}
    assert solve_quadratic(name, (1, 1), 0.2, **options) == pytest.approx(3, abs=1e-3)


def test_with_many_local_steps_fedavg_drifts_fedprox_less_and_scaffold_not_at_all():
    pull_a, pull_b = 1 - 0.9**10, 1 - 0.7**10
    fedavg = solve_quadratic("fedavg", (10, 10), 0.1, rounds=15)
    assert fedavg == pytest.approx(4 * pull_b / (pull_a + pull_b), abs=1e-3)
    assert fedavg + 0.2 < solve_quadratic("fedprox", (10, 10), 0.1, rounds=25, mu=5) < 3
    assert solve_quadratic("scaffold", (10, 10), 0.1, rounds=25) == pytest.approx(3, abs=1e-3)
    with_momentum = solve_quadratic("scaffold", (10, 10), 0.01, rounds=25, momentum=0.9)
    assert with_momentum == pytest.approx(3, abs=1e-3)


def test_with_unequal_steps_fedavg_favours_the_busy_site_and_fednova_does_not():
    assert solve_quadratic("fedavg", (9, 1), 0.01) == pytest.approx(1, abs=0.05)
    assert solve_quadratic("fednova", (9, 1), 0.01) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("name", STRATEGIES)
def test_any_module_with_batchnorm_learns(name):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1))
    data = {site: torch.randn(32, 3) + shift for site, shift in zip("abc", (0, 1, 2), strict=True)}

    def loss_on(inputs):
        return lambda m, _: (m(inputs)[:, 0] - (inputs[:, 0] - inputs[:, 1])).square().mean()

    losses = {site: loss_on(inputs) for site, inputs in data.items()}
    before = losses["b"](module.eval(), None).item()
    strategy = make_strategy(name, optimizer="sgd", sgd_momentum=0.5)
    weights = federate(strategy, module, losses, 12, dict.fromkeys(data, 3), 0.02)
    module.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
    assert losses["b"](module.eval(), None).item() < 0.7 * before
    assert (weights["1.running_var"] > 0).all() and weights["1.running_mean"].any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fedmagic", {}, "no strategy is called fedmagic; choose from fedadam, fedavg, "),
        ("fedavg", {"mu": 1}, "fedavg has no setting mu"),
        ("Trimmed-Mean", {"trim": 0.5}, "trimmed_mean's trim should be less than 0.5"),
    ],
)
def test_a_bad_choice_is_explained(name, options, message):
    with pytest.raises(FederationError, match=message):
        make_strategy(name, **options)
