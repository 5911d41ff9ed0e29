"""How updates become the next head: one file for each algorithm."""

from typing import Any

from pydantic import ValidationError

from federation.errors import FederationError
from federation.strategies.fedadam import FedAdam
from federation.strategies.fedavg import FedAvg
from federation.strategies.fedavgm import FedAvgM
from federation.strategies.fednova import FedNova
from federation.strategies.fedprox import FedProx
from federation.strategies.median import Median
from federation.strategies.scaffold import Scaffold
from federation.strategies.trimmed_mean import TrimmedMean

Strategy = FedAvg
"""Every strategy is FedAvg with one of its steps changed."""

STRATEGIES: dict[str, type[Strategy]] = {
    kind.name: kind
    for kind in (FedAvg, FedProx, Scaffold, FedNova, FedAvgM, FedAdam, Median, TrimmedMean)
}


def make_strategy(name: str = "fedavg", **options: Any) -> Strategy:
    kind = STRATEGIES.get(str(name).lower().replace("-", "_").replace(" ", "_"))
    if kind is None:
        raise FederationError(f"no strategy is called {name}; choose from {', '.join(STRATEGIES)}")
    if unknown := sorted(options.keys() - kind.model_fields.keys()):
        known = ", ".join(kind.model_fields)
        raise FederationError(f"{kind.name} has no setting {unknown[0]}; it has {known}")
    try:
        return kind(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Input ")
        raise FederationError(f"{kind.name}'s {fault['loc'][0]} {cause}") from None
