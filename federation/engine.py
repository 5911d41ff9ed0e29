"""The round engine, for any model and with no broker: updates go in, the next head comes out.

head = Head(weights)
for _ in range(rounds):
    aggregation = Aggregation(strategy, head, plan)
    for site in sites:
        local = LocalRound(plan, head.weights, head.correction(site))
        aggregation.add(local.update(site, train(site, hook=local.hook), samples, plan.steps))
    head = aggregation.finish().head
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from federation import screening
from federation.class_rows import ClassRows, pool_by_class
from federation.errors import FederationError
from federation.screening import Limits, Size
from federation.strategies import Strategy
from federation.strategies.scaffold import server_control
from federation.tensors import Layout, Tensors, is_variance, labelled, section
from federation.update import LocalPlan, Refused, Update

Reload = Callable[[], Update]


@dataclass(frozen=True, eq=False)
class Head:
    """The model that rounds move, with all that the strategy remembers."""

    weights: Tensors
    memory: Tensors = field(default_factory=dict)
    latest: Mapping[str, Reload] = field(default_factory=dict)
    """Each site's last accepted update, kept only for its SCAFFOLD control."""

    def correction(self, site: str) -> Tensors:
        """What `site` adds to each gradient. Empty unless the strategy is SCAFFOLD."""
        server = section(self.memory, "control")
        own = self.latest[site]().control if site in self.latest else {}
        return {name: np.asarray(value - own.get(name, 0.0)) for name, value in server.items()}


@dataclass(frozen=True, eq=False)
class Aggregate:
    head: Head
    shares: dict[str, float]
    """Each accepted site's capped share of the samples."""
    refused: dict[str, str]
    """Sites found out only beside the others, each with the reason."""


@dataclass(frozen=True)
class _Entry:
    samples: int
    effort: float
    size: Size
    control_size: Size
    reload: Reload


class Aggregation:
    """One round's updates, pooled as they arrive."""

    def __init__(
        self,
        strategy: Strategy,
        head: Head,
        plan: LocalPlan,
        limits: Limits | None = None,
        layout: Layout | None = None,
        spool_folder: Path | None = None,
        class_rows: Collection[str] = (),
    ) -> None:
        """`class_rows` names the tensors that have one row for each class."""
        self._strategy = strategy
        self._head = head
        self._plan = plan
        self._limits = limits or Limits()
        self.layout = layout or Layout.of(head.weights)
        self._spool_folder = spool_folder
        self._pool = strategy.pool(self.layout.shapes, spool_folder)
        self._entries: dict[str, _Entry] = {}
        self._row_shapes = {n: self.layout.trainable[n] for n in class_rows if strategy.by_class}
        self._rows: dict[str, ClassRows] = {}

    def add(self, update: Update, reload: Reload | None = None) -> None:
        """Pool an update or raise Refused. Given a way to read it again, it is not kept."""
        if update.site in self._entries:
            raise Refused(update.site, "repeated: its update is already counted")
        size = screening.screen(update, self._head.weights, self.layout, self._plan, self._limits)
        effort = self._strategy.effort(update.steps)
        if self._row_shapes:
            self._rows[update.site] = ClassRows.of(update, self._row_shapes, effort)
        self._pour(update, effort, update.samples)
        self._entries[update.site] = _Entry(
            update.samples,
            effort,
            replace(size, norm=size.norm / effort),
            screening.size_of(update.control, self.layout.trainable if update.control else {}),
            reload or (lambda: update),
        )

    def _pour(self, update: Update, effort: float, weight: float) -> None:
        delta = update.delta
        if effort != 1:
            delta = delta | {name: delta[name] / effort for name in self.layout.trainable}
        self._pool.add(delta, weight)

    def finish(self, enrolled: Mapping[str, int] | None = None) -> Aggregate:
        """`enrolled` has the samples of all sites, for SCAFFOLD when only some take part."""
        if not self._entries:
            raise FederationError("a round needs at least one accepted update")
        entries = self._entries
        refused = screening.outliers({s: e.size for s, e in entries.items()}, self._limits)
        refused |= screening.outliers({s: e.control_size for s, e in entries.items()}, self._limits)
        samples = {site: entry.samples for site, entry in entries.items() if site not in refused}
        weights = screening.capped(samples, self._limits)
        if refused or weights != samples:
            # Only now is the round's median known, so what was pooled early is pooled again.
            self._pool.close()
            self._pool = self._strategy.pool(self.layout.shapes, self._spool_folder)
            for site, weight in weights.items():
                self._pour(entries[site].reload(), entries[site].effort, weight)
        total = sum(weights.values())
        shares = {site: weight / total for site, weight in weights.items()}
        pooled = self._pool.result() | (pool_by_class(self._rows, weights) if self._rows else {})
        effort = sum(share * entries[site].effort for site, share in shares.items())
        head = self._moved(pooled, effort)
        if self._plan.controls:
            head = self._with_controls(head, samples, enrolled)
        self.close()
        return Aggregate(head, shares, {site: str(error) for site, error in refused.items()})

    def _moved(self, pooled: Tensors, effort: float) -> Head:
        delta = {name: pooled[name] * effort for name in self.layout.trainable}
        move, memory = self._strategy.step(delta, self._head.memory)
        weights = dict(self._head.weights)
        for name, change in (pooled | move).items():
            value = weights[name] + change
            value = np.maximum(value, 0) if is_variance(name) else value
            weights[name] = np.asarray(value, weights[name].dtype)
        return Head(weights, {name: np.asarray(v, np.float32) for name, v in memory.items()})

    def _with_controls(
        self, head: Head, accepted: Mapping[str, int], enrolled: Mapping[str, int] | None
    ) -> Head:
        if enrolled is None:
            enrolled = {site: reload().samples for site, reload in self._head.latest.items()}
        samples = {site: count for site, count in {**enrolled, **accepted}.items() if count}
        latest = {site: reload for site, reload in self._head.latest.items() if site in samples}
        latest |= {site: self._entries[site].reload for site in accepted}
        weights = screening.capped(samples, self._limits)
        control = server_control(self.layout.trainable, latest, weights)
        return Head(head.weights, head.memory | labelled(control, "control"), latest)

    def close(self) -> None:
        self._pool.close()
