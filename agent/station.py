"""Builds a station's parts and connects them. What happens to a board is in `Pipeline`."""

from dataclasses import dataclass
from functools import partial

from agent.capture.camera import CameraSource
from agent.capture.picture_reader import PictureReader
from agent.capture.source import LineSetup
from agent.config import AgentConfig
from agent.inspection.changeover_log import ChangeoverLog
from agent.inspection.line_settings import LineSettings
from agent.inspection.pipeline import Pipeline
from agent.inspection.recorder import Recorder
from agent.inspection.reinspection import Reinspector
from agent.inspection.sources import Sources
from agent.labelling.labeller import Labeller
from agent.labelling.vocabulary import Vocabulary
from agent.learning_port import LearningPort
from agent.live_model import LiveModel
from agent.monitoring.alarms import Alarms
from agent.monitoring.checks import HealthChecks
from agent.monitoring.metrics import Metrics
from agent.monitoring.status import StatusReport, station_state
from agent.naming.learner import ClassifierLearner
from agent.naming.suggestions import Suggestions
from agent.outputs.events import EventStream
from agent.outputs.handshake import Handshake
from agent.outputs.last_trigger import LastTrigger
from agent.outputs.output import OutputContext, Outputs
from agent.outputs.screen import ScreenOutput
from agent.products.false_calls import FalseCalls
from agent.products.good_boards import GoodBoardEditor
from agent.products.prover import Prover
from agent.products.qualifier import Qualifier
from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.retention_clock import RetentionClock
from models.runtimes import usable_cores

_MAX_THREADS = 8


@dataclass(frozen=True)
class Station:
    """A station's parts, connected but not started. No part is given this whole."""

    config: AgentConfig
    store: Store
    model: LiveModel
    products: ProductRegistry
    line: LineSettings
    source: Sources
    camera: CameraSource | None
    """That of `[source]`."""
    pipeline: Pipeline
    handshake: Handshake
    last_trigger: LastTrigger
    changeovers: ChangeoverLog
    outputs: Outputs
    screen: ScreenOutput
    metrics: Metrics
    events: EventStream
    alarms: Alarms
    checks: HealthChecks
    status: StatusReport
    teacher: Teacher
    prover: Prover
    false_calls: FalseCalls
    good_boards: GoodBoardEditor
    qualifier: Qualifier
    reinspector: Reinspector
    labeller: Labeller
    vocabulary: Vocabulary
    naming: ClassifierLearner
    suggestions: Suggestions
    learning_port: LearningPort
    retention_clock: RetentionClock


def inspection_threads(config: AgentConfig) -> int:
    """How many threads inspect. Training keeps its own cores, so that it delays no verdict."""
    spare = usable_cores() - (config.learning.threads if config.learning.enabled else 0)
    return config.inspection.threads or min(max(spare, 1), _MAX_THREADS)


def build_station(config: AgentConfig, store: Store) -> Station:
    """The station has no model until `learning_port.switch_model` gives it one."""
    threads = inspection_threads(config)
    model = LiveModel(threads, config.inspection.runtime)
    events, outputs, last_trigger = EventStream(), Outputs(), LastTrigger(config.state_dir)
    handshake = Handshake(config.shadow, last_trigger.number, last_trigger.remember)
    alarms = Alarms(on_change=outputs.state_changed)

    def line_changed() -> None:
        handshake.shadow = line.shadow
        changeovers.note()
        outputs.state_changed()

    with store.database.checked():
        store.labels.reconcile_copies()
        products = ProductRegistry(store, config.inspection, threads, PictureReader(config.source))
        products.prepare = model.prepare
        line = LineSettings(store.changes, config.shadow, line_changed)
        store.names.load()
        state = partial(station_state, config, model, products, line, alarms)
        screen = ScreenOutput(store, events, state)
        retention_clock = RetentionClock(store.database, config.storage)
        recorder = Recorder(store)

    def heartbeat() -> None:
        handshake.beat(source.problem() is None, len(alarms.active()))

    def setup() -> LineSetup:
        inputs = handshake.inputs
        return LineSetup(products.active, line.lot, inputs.product, inputs.lot)

    def plc_changed_over() -> None:
        changeovers.note()
        products.preload_soon(handshake.inputs.product)

    changeovers = ChangeoverLog(config, setup)
    handshake.shadow, handshake.on_changeover = line.shadow, plc_changed_over
    if config.modbus or config.opcua:  # a PLC that writes only on a change will not say it again
        handshake.write(product=changeovers.last.plc_product, lot=changeovers.last.plc_lot)
    changeovers.note()
    pipeline = Pipeline(
        config,
        model,
        products,
        store.names,
        changeovers,
        line,
        handshake,
        recorder,
        outputs,
        heartbeat,
    )
    source = Sources(
        config, store, handshake, changeovers, pipeline.submit, pipeline.recording.file_mark
    )
    camera = source.cameras.get("")

    status = StatusReport(state, store, pipeline.loop, screen, camera)
    metrics = Metrics(status, pipeline.drift)
    context = OutputContext(config.name, config.state_dir, handshake, store.outbox, state)
    outputs.add(screen, metrics, *(section.open(context) for section in config.outputs()))

    teacher = Teacher(config, store, products, lambda: model.folder)
    good_boards = GoodBoardEditor(config, store, products, teacher)
    prover = Prover(config, store, products, model, teacher)
    false_calls = FalseCalls(store, products)
    checks = HealthChecks(
        alarms,
        source,
        pipeline,
        products,
        model,
        outputs,
        teacher,
        prover,
        false_calls,
        store,
        config.storage.min_free_mb,
    )
    return Station(
        config=config,
        store=store,
        model=model,
        products=products,
        line=line,
        source=source,
        camera=camera,
        pipeline=pipeline,
        handshake=handshake,
        last_trigger=last_trigger,
        changeovers=changeovers,
        outputs=outputs,
        screen=screen,
        metrics=metrics,
        events=events,
        alarms=alarms,
        checks=checks,
        status=status,
        teacher=teacher,
        prover=prover,
        false_calls=false_calls,
        good_boards=good_boards,
        qualifier=Qualifier(config, store, products, model),
        reinspector=Reinspector(config, store, products, model),
        labeller=Labeller(store, model, teacher, good_boards, outputs, events),
        vocabulary=Vocabulary(store.names, model),
        naming=ClassifierLearner(config, store, products, model, prover),
        suggestions=Suggestions(store, model, config.inspection.backbone),
        learning_port=LearningPort(store, model, products, teacher, prover, alarms),
        retention_clock=retention_clock,
    )
