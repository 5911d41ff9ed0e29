"""FedAvg (McMahan et al., 2017): add the sample-weighted mean of the sites' deltas."""

from typing import ClassVar

from federation.strategies.base import Strategy


class FedAvg(Strategy):
    name: ClassVar[str] = "fedavg"
    needs_single_updates: ClassVar[bool] = False
