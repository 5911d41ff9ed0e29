"""What the aggregator shows to Prometheus."""

from collections.abc import Iterator
from typing import Any, get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    InfoMetricFamily,
    Metric,
)

from aggregator.service import Aggregator
from aggregator.web.overview import overview
from federation.wire.messages import Outcome

_RECENT_ROUNDS = 10
_OF_A_SITE = (
    (GaugeMetricFamily, "online", "online", "1 while the site is heard from"),
    (GaugeMetricFamily, "seen", "seen_timestamp_seconds", "When it was last heard from"),
    (GaugeMetricFamily, "samples", "boards", "Labelled boards that it would train on"),
    (CounterMetricFamily, "bytes_received", "received_bytes", "Bytes from it"),
    (CounterMetricFamily, "bytes_sent", "sent_bytes", "Bytes to it"),
)


def fleet_registry(aggregator: Aggregator) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_FleetCollector(aggregator))
    return registry


class _FleetCollector:
    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def collect(self) -> Iterator[Metric]:
        status = overview(self._aggregator, _RECENT_ROUNDS)
        yield from _of_the_fleet(status)
        yield from _of_sites(status)
        yield from _of_rounds(status["rounds"])


def _gauges(name: str, meaning: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"fedaoi_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _of_the_fleet(status: dict[str, Any]) -> Iterator[Metric]:
    release = status["releases"][0]
    about = {"model": release["model"], "strategy": status["strategy"]}
    yield InfoMetricFamily("fedaoi_fleet", "What is released, and how it learns", about)
    yield GaugeMetricFamily("fedaoi_release", "The newest release's number", release["sequence"])
    yield GaugeMetricFamily("fedaoi_new_labels", "Not yet learned from", status["new_labels"])
    waiting = bool(status["waiting"])
    yield GaugeMetricFamily("fedaoi_candidate_waiting", "1 while one needs approval", waiting)
    rejected = status["messages_rejected"]
    yield CounterMetricFamily("fedaoi_messages_rejected", "Forged or malformed", rejected)
    yield _gauges("alarm", "1 for each active alarm", "name", dict.fromkeys(status["alarms"], 1))


def _of_sites(status: dict[str, Any]) -> Iterator[Metric]:
    sites = [site for site in status["sites"] if site["enrolled"]]
    for kind, key, name, meaning in _OF_A_SITE:
        family = kind(f"fedaoi_site_{name}", meaning, labels=["site"])
        for site in sites:
            if site[key] is not None and not (key == "samples" and site["hides_counts"]):
                family.add_metric([site["name"]], site[key])
        yield family
    current = {site["name"]: site["model"] == status["releases"][0]["model"] for site in sites}
    yield _gauges("site_on_release", "1 while it runs the newest release", "site", current)


def _of_rounds(rounds: list[dict[str, Any]]) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "fedaoi_round", "The newest round", rounds[0]["number"] if rounds else 0
    )
    if last := next((record for record in rounds if record["ended"]), None):
        outcomes: dict[str, float] = {name: name == last["outcome"] for name in get_args(Outcome)}
        yield _gauges("round_outcome", "1 for how the last round ended", "outcome", outcomes)
        seconds = last["ended"] - last["opened"]
        yield GaugeMetricFamily("fedaoi_round_seconds", "How long the last round took", seconds)
    if pooled := next((record["pooled"] for record in rounds if record["pooled"]), None):
        for model, meaning in (
            ("candidate", "The last candidate"),
            ("release", "The release that it was compared with,"),
        ):
            yield _gauges(f"{model}_ap50", f"{meaning} on all hold-outs", "class", pooled[model])
