"""The station's parts as FastAPI dependencies, so that each route names only those it uses."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request

from agent.capture.camera import CameraSource
from agent.config import AgentConfig
from agent.inspection.line_settings import LineSettings
from agent.inspection.pipeline import Pipeline
from agent.inspection.reinspection import Reinspector
from agent.inspection.sources import Sources
from agent.labelling.labeller import Labeller
from agent.labelling.vocabulary import Vocabulary
from agent.live_model import LiveModel
from agent.monitoring.alarms import Alarms
from agent.monitoring.status import StatusReport
from agent.naming.learner import ClassifierLearner
from agent.naming.suggestions import Suggestions
from agent.outputs.events import EventStream
from agent.outputs.screen import ScreenOutput
from agent.products.false_calls import FalseCalls
from agent.products.good_boards import GoodBoardEditor
from agent.products.prover import Prover
from agent.products.qualifier import Qualifier
from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store


def _part(name: str) -> Any:
    async def get(request: Request) -> Any:  # async, so that it needs no thread from the pool
        return getattr(request.app.state.station, name)

    return Depends(get)


async def _camera(
    request: Request,
    source: Annotated[str, Query(description="A table under `[sources]`, if not `[source]`")] = "",
) -> CameraSource | None:
    camera: CameraSource | None = request.app.state.station.source.cameras.get(source)
    return camera


AlarmsDep = Annotated[Alarms, _part("alarms")]
CameraDep = Annotated[CameraSource | None, Depends(_camera)]
ConfigDep = Annotated[AgentConfig, _part("config")]
EventsDep = Annotated[EventStream, _part("events")]
FalseCallsDep = Annotated[FalseCalls, _part("false_calls")]
GoodBoardsDep = Annotated[GoodBoardEditor, _part("good_boards")]
LabellerDep = Annotated[Labeller, _part("labeller")]
LineDep = Annotated[LineSettings, _part("line")]
ModelDep = Annotated[LiveModel, _part("model")]
NamingDep = Annotated[ClassifierLearner, _part("naming")]
PipelineDep = Annotated[Pipeline, _part("pipeline")]
ProductsDep = Annotated[ProductRegistry, _part("products")]
ProverDep = Annotated[Prover, _part("prover")]
QualifierDep = Annotated[Qualifier, _part("qualifier")]
ReinspectorDep = Annotated[Reinspector, _part("reinspector")]
ScreenDep = Annotated[ScreenOutput, _part("screen")]
SourcesDep = Annotated[Sources, _part("source")]
StatusDep = Annotated[StatusReport, _part("status")]
StoreDep = Annotated[Store, _part("store")]
SuggestionsDep = Annotated[Suggestions, _part("suggestions")]
TeacherDep = Annotated[Teacher, _part("teacher")]
VocabularyDep = Annotated[Vocabulary, _part("vocabulary")]
