"""What a station shows to Prometheus."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric

from agent.board import Board
from agent.monitoring.drift import READINGS, DriftWatch
from agent.outputs.output import Output

_SECONDS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10)
_GAUGES = {
    "alerts": "Boards that did not pass and are not acknowledged",
    "waiting": "Boards in the label queue",
    "labelled": "Boards that have a label",
    "backlog": "Boards waiting for inspection",
}


class Metrics(Output):
    """Counts verdicts as an output, and reads the gauges from the status at each scrape."""

    def __init__(self, status: Callable[[], dict[str, Any]], drift: DriftWatch) -> None:
        self._status, self._drift = status, drift
        self.registry = registry = CollectorRegistry()
        self._boards = Counter("fedaoi_boards", "Verdicts", ["verdict"], registry=registry)
        self._defects = Counter("fedaoi_defects", "Defects called", ["class"], registry=registry)
        self._seconds = Histogram(
            "fedaoi_verdict_seconds", "From capture to verdict", buckets=_SECONDS, registry=registry
        )
        for verdict in ("pass", "fail", "error"):
            self._boards.labels(verdict)
        ProcessCollector(registry=registry)
        registry.register(self)

    def publish(self, board: Board) -> None:
        self._boards.labels(board.verdict).inc()
        self._seconds.observe(board.milliseconds / 1000)
        for label in board.defects.labels:
            self._defects.labels(label).inc()

    def collect(self) -> Iterator[Metric]:
        """Yield the station's metrics. prometheus_client calls this at each scrape."""
        status = self._status()
        about = {key: str(status[key]) for key in ("name", "model", "product", "shadow")}
        yield InfoMetricFamily("fedaoi_station", "What is running", about)
        for key, meaning in _GAUGES.items():
            if status[key] is not None:
                yield GaugeMetricFamily(f"fedaoi_{key}", meaning, status[key])
        alarms = GaugeMetricFamily("fedaoi_alarm", "1 for each active alarm", labels=["name"])
        for alarm in status["alarms"]:
            alarms.add_metric([alarm["name"]], 1)
        yield alarms
        yield from self._drift_gauges()

    def _drift_gauges(self) -> Iterator[Metric]:
        levels = {
            one.name: GaugeMetricFamily(
                f"fedaoi_{one.name}", f"{one.title}, as a moving average", labels=["product"]
            )
            for one in READINGS
        }
        meaning = "How far a reading has drifted, where 1 is its control limit"
        drift = GaugeMetricFamily("fedaoi_drift", meaning, labels=["product", "reading"])
        for product, charts in self._drift.charts.items():
            for chart in charts:
                if chart.level is not None:
                    levels[chart.reading.name].add_metric([product], chart.level)
                if chart.share_of_limit is not None:
                    drift.add_metric([product, chart.reading.name], chart.share_of_limit)
        yield from (*levels.values(), drift)
