"""Asks each part of the station what is wrong, and raises and clears the alarms to match."""

from dataclasses import dataclass

from agent.capture.source import Source
from agent.inspection.pipeline import Pipeline
from agent.live_model import LiveModel
from agent.monitoring.alarms import Alarms
from agent.outputs.output import Outputs
from agent.products.false_calls import FalseCalls
from agent.products.prover import Prover
from agent.products.registry import ProductRegistry
from agent.products.settings_check import settings_problem
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.cleanup import free_mb


@dataclass(frozen=True)
class HealthChecks:
    """Checks for every alarm but those of learning, which come through its port."""

    alarms: Alarms
    source: Source
    pipeline: Pipeline
    products: ProductRegistry
    model: LiveModel
    outputs: Outputs
    teacher: Teacher
    prover: Prover
    false_calls: FalseCalls
    store: Store
    min_free_mb: int

    def run(self) -> None:
        """Bring each alarm up to date. It is called a few times a second."""
        source, trends, loop = (
            self.source.problem(),
            self.pipeline.trends.alarms,
            self.pipeline.loop,
        )
        self.alarms.set("source", source)
        # These two messages quote the latest board. A fixed `cause` keeps each new wording from
        # undoing the acknowledgement.
        self.alarms.set("errors", None if source else trends.errors, cause="errors")
        self.alarms.set("views", self.pipeline.joiner.problem, cause="views")
        self.alarms.set("repeat", trends.repeat, cause=trends.repeat_began)
        self.alarms.set("yield", trends.falling_yield)
        self.alarms.set("drift", *self.pipeline.drift.alarm())
        self.alarms.set(
            "disk", self.pipeline.recording.problem() or disk_problem(self.store, self.min_free_mb)
        )
        for name, message in self.outputs.alarms().items():
            self.alarms.set(name, message)
        views, manifest = self.products.live_views(self.products.active), self.model.folder.manifest
        blinded = (settings_problem(view, manifest) for view in views)
        self.alarms.set("settings", next(filter(None, blinded), None))
        self.alarms.set("teaching", self.teacher.problem())
        self.alarms.set("change", self.prover.problem())
        self.alarms.set("false calls", self.false_calls.problem)
        self.alarms.set("inspection", loop.problem())
        self.alarms.set("software", loop.software_problem() or self.outputs.software_problem())


def disk_problem(store: Store, min_free_mb: int) -> str | None:
    """An alarm's text, when the state folder is gone or its disk is nearly full."""
    try:
        free = free_mb(store.images.state_dir)
        store.database.path.stat()
    except OSError as error:
        return f"{error.filename} is gone. Verdicts go on, but they will not be kept."
    if free < min_free_mb:
        return f"The disk has less than {min_free_mb:,} MB free."
    return None
