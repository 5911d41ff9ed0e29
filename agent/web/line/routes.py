"""What the operator's screen shows and does."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from agent.web.common.dependencies import (
    AlarmsDep,
    CameraDep,
    EventsDep,
    ScreenDep,
    StatusDep,
    StoreDep,
)
from agent.web.common.parameters import BoardId, LongestSide
from agent.web.line.answers import OpenAlerts, StationStatus
from boards.images import encode_image, rescale
from models.folder import STARTER, ModelFolder
from service.access import Operator
from service.answers import Jpeg, ServerSentEvents

router = APIRouter(tags=["line"])

_LIVE_VIEW_PIXELS = 640


class AlarmName(BaseModel):
    """Names an active alarm."""

    name: str = Field(max_length=200)
    since: float | None = Field(default=None, description="Only if it is the one that began then")


@cache
def _starter_id() -> str:
    return ModelFolder.open(STARTER).manifest.id


@router.get("/status", response_model=StationStatus)
def status(report: StatusDep) -> dict[str, Any]:
    """Counts, alarms, and the live model and product."""
    return report()


@router.get("/alerts", response_model=OpenAlerts)
def alerts(
    store: StoreDep, screen: ScreenDep, limit: Annotated[int, Query(ge=1, le=200)] = 30
) -> dict[str, Any]:
    """The last board, and the newest boards that did not pass and are not acknowledged.

    `starter` is the id of the model that comes with fedaoi.
    """
    last = screen.last_board
    return {
        "starter": _starter_id(),
        "last": last and last.to_json(),
        "alerts": [board.to_json() for board in store.alerts.newest(limit)],
    }


@router.post("/alerts/{board_id}/acknowledge", status_code=204)
def acknowledge_alert(
    store: StoreDep,
    events: EventsDep,
    person: Operator,
    board_id: BoardId,
    and_earlier: bool = False,
) -> None:
    """Record that the operator has seen this board."""
    store.alerts.acknowledge(board_id, person.name, and_earlier)
    events.publish("alerts", {})


@router.post("/alarms/acknowledge", status_code=204)
def acknowledge_alarm(alarms: AlarmsDep, person: Operator, alarm: AlarmName) -> None:
    """Silence an alarm. It stays listed until its cause is gone."""
    alarms.acknowledge(alarm.name, person.name, alarm.since)


@router.get("/events", response_class=ServerSentEvents)
async def events(stream: EventsDep) -> StreamingResponse:
    """Server-sent events: `board` for each verdict, `state`, and `alerts` when some are closed."""
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(stream.listen(), headers=headers, media_type="text/event-stream")


@router.get("/live.jpg", response_class=Jpeg)
def live_view(camera: CameraDep, side: LongestSide = None) -> Response:
    """The camera's newest frame, or 503 when it is not live."""
    frame = camera.live_frame() if camera else None
    if not (camera and frame):
        raise HTTPException(503, "there is no live picture")
    image = rescale(frame.image, min(1.0, (side or _LIVE_VIEW_PIXELS) / max(frame.image.shape)))
    size = {"X-Camera-Size": "{}x{}".format(*camera.feed.size_wh or ())}
    return Response(encode_image(image, quality=80), headers=size, media_type="image/jpeg")
