"""How updates become the next global model: one file for each algorithm.

To add one, subclass `Strategy` in a new file, and import it here.
"""

from typing import Any

from pydantic import ValidationError

from federation.errors import FederationError
from federation.strategies.base import Strategy
from federation.strategies.fedadam import FedAdam as FedAdam
from federation.strategies.fedavg import FedAvg as FedAvg
from federation.strategies.fedavgm import FedAvgM as FedAvgM
from federation.strategies.fednova import FedNova as FedNova
from federation.strategies.fedprox import FedProx as FedProx
from federation.strategies.median import Median as Median
from federation.strategies.scaffold import Scaffold as Scaffold
from federation.strategies.trimmed_mean import TrimmedMean as TrimmedMean

STRATEGIES: dict[str, type[Strategy]] = {
    kind.name: kind
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Strategy) and kind is not Strategy
}


def make_strategy(name: str = "fedavg", **options: Any) -> Strategy:
    """The strategy of that name with those settings. Raises FederationError for bad ones."""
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
