"""The round engine, for any model and with no broker: updates in, the next global model out.

model = GlobalModel(weights)
for _ in range(rounds):
    aggregation = Aggregation(strategy, model, plan)
    for site in sites:
        local = LocalRound(plan, model.weights, model.correction(site))
        aggregation.add(local.update(site, train(site, hook=local.hook), samples, plan.steps))
    model = aggregation.finish().global_model
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from federation import screening
from federation.errors import FederationError
from federation.screening import Limits, Size
from federation.strategies import Strategy
from federation.strategies.scaffold import server_control
from federation.tensors import Layout, Tensors, add_prefix, is_variance, strip_prefix
from federation.update import LocalPlan, Update, UpdateRefused

Reload = Callable[[], Update]


@dataclass(frozen=True, eq=False)
class GlobalModel:
    """The weights that rounds update, and the strategy's state, such as server momentum."""

    weights: Tensors
    memory: Tensors = field(default_factory=dict)
    latest: Mapping[str, Reload] = field(default_factory=dict)
    """Each site's last accepted update, kept only for its SCAFFOLD control."""

    def correction(self, site: str) -> Tensors:
        """What `site` adds to each gradient. Empty unless the strategy is SCAFFOLD."""
        server = strip_prefix(self.memory, "control")
        own = self.latest[site]().control if site in self.latest else {}
        return {name: np.asarray(value - own.get(name, 0.0)) for name, value in server.items()}


@dataclass(frozen=True, eq=False)
class Aggregate:
    """What a round's updates came to."""

    global_model: GlobalModel
    shares: dict[str, float]
    """Each accepted site's capped share of the samples."""
    refused: dict[str, str]
    """Sites whose updates are outliers among the round's, each with the reason."""


@dataclass(frozen=True)
class _Entry:
    samples: int
    effective_steps: float
    size: Size
    control_size: Size
    reload: Reload


class Aggregation:
    """One round's updates, pooled as they arrive."""

    def __init__(
        self,
        strategy: Strategy,
        global_model: GlobalModel,
        plan: LocalPlan,
        limits: Limits | None = None,
        layout: Layout | None = None,
        spool_folder: Path | None = None,
    ) -> None:
        """`global_model` is the one that the sites trained from.

        A strategy that needs every value at once keeps the updates in `spool_folder`, by default
        the system's temporary folder.
        """
        self._strategy = strategy
        self._global_model = global_model
        self._plan = plan
        self._limits = limits or Limits()
        self.layout = layout or Layout.of(global_model.weights)
        self._spool_folder = spool_folder
        self._pool = strategy.pool(self.layout.shapes, spool_folder)
        self._entries: dict[str, _Entry] = {}

    def add(self, update: Update, reload: Reload | None = None) -> None:
        """Screen and pool an update, or raise UpdateRefused.

        `finish` may need the update again. With `reload` to read it, it is not kept in memory.
        """
        if update.site in self._entries:
            raise UpdateRefused(update.site, "repeated: its update is already counted")
        size = screening.screen(
            update, self._global_model.weights, self.layout, self._plan, self._limits
        )
        effective_steps = self._strategy.effective_steps(update.steps)
        self._accumulate(update, effective_steps, update.samples)
        self._entries[update.site] = _Entry(
            update.samples,
            effective_steps,
            replace(size, norm=size.norm / effective_steps),
            screening.size_of(update.control, self.layout.trainable if update.control else {}),
            reload or (lambda: update),
        )

    def _accumulate(self, update: Update, effective_steps: float, weight: float) -> None:
        delta = update.delta
        if effective_steps != 1:
            delta = delta | {name: delta[name] / effective_steps for name in self.layout.trainable}
        self._pool.add(delta, weight)

    def finish(self, enrolled: Mapping[str, int] | None = None) -> Aggregate:
        """Make the next global model of the accepted updates.

        `enrolled` has the samples of all sites, for SCAFFOLD when only some take part.
        """
        if not self._entries:
            raise FederationError("a round needs at least one accepted update")
        entries = self._entries
        refused = screening.outliers({s: e.size for s, e in entries.items()}, self._limits)
        refused |= screening.outliers({s: e.control_size for s, e in entries.items()}, self._limits)
        samples = {site: entry.samples for site, entry in entries.items() if site not in refused}
        weights = screening.capped(samples, self._limits)
        if refused or weights != samples:
            # Outliers and caps depend on the round's median, which is known only now. They
            # changed the weights, so the updates are pooled again.
            self._pool.close()
            self._pool = self._strategy.pool(self.layout.shapes, self._spool_folder)
            for site, weight in weights.items():
                self._accumulate(entries[site].reload(), entries[site].effective_steps, weight)
        total = sum(weights.values())
        shares = {site: weight / total for site, weight in weights.items()}
        pooled = self._pool.result()
        effective_steps = sum(
            share * entries[site].effective_steps for site, share in shares.items()
        )
        model = self._stepped(pooled, effective_steps)
        if self._plan.controls:
            model = self._with_controls(model, samples, enrolled)
        self.close()
        return Aggregate(model, shares, {site: str(error) for site, error in refused.items()})

    def _stepped(self, pooled: Tensors, effective_steps: float) -> GlobalModel:
        delta = {name: pooled[name] * effective_steps for name in self.layout.trainable}
        move, memory = self._strategy.step(delta, self._global_model.memory)
        weights = dict(self._global_model.weights)
        for name, change in (pooled | move).items():
            value = weights[name] + change
            value = np.maximum(value, 0) if is_variance(name) else value
            weights[name] = np.asarray(value, weights[name].dtype)
        return GlobalModel(weights, {name: np.asarray(v, np.float32) for name, v in memory.items()})

    def _with_controls(
        self, model: GlobalModel, accepted: Mapping[str, int], enrolled: Mapping[str, int] | None
    ) -> GlobalModel:
        if enrolled is None:
            enrolled = {
                site: reload().samples for site, reload in self._global_model.latest.items()
            }
        samples = {site: count for site, count in {**enrolled, **accepted}.items() if count}
        latest = {
            site: reload for site, reload in self._global_model.latest.items() if site in samples
        }
        latest |= {site: self._entries[site].reload for site in accepted}
        weights = screening.capped(samples, self._limits)
        control = server_control(self.layout.trainable, latest, weights)
        return GlobalModel(model.weights, model.memory | add_prefix(control, "control"), latest)

    def close(self) -> None:
        self._pool.close()
