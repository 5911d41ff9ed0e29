"""What the operator's screen shows and does."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from agent.web.parameters import BoardId, TheStation
from boards.images import encode_image, rescale
from service.access import Operator

router = APIRouter(tags=["line"])

_LIVE_VIEW_PIXELS = 640


class AlarmName(BaseModel):
    name: str = Field(max_length=200)


@router.get("/status")
def status(station: TheStation) -> dict[str, Any]:
    """Counts, alarms, and the live model and product."""
    return station.status()


@router.get("/alerts")
def alerts(station: TheStation, limit: Annotated[int, Query(ge=1, le=200)] = 30) -> dict[str, Any]:
    """The last board, and the newest boards that did not pass and are not acknowledged."""
    last = station.last_board
    return {
        "last": last and last.to_json(),
        "alerts": [board.to_json() for board in station.store.alerts.newest(limit)],
    }


@router.post("/alerts/{board_id}/acknowledge", status_code=204)
def acknowledge_alert(
    station: TheStation, person: Operator, board_id: BoardId, and_earlier: bool = False
) -> None:
    station.store.alerts.acknowledge(board_id, person.name, and_earlier)
    station.events.publish("alerts", {})


@router.post("/alarms/acknowledge", status_code=204)
def acknowledge_alarm(station: TheStation, person: Operator, alarm: AlarmName) -> None:
    """Silence an alarm. It stays listed until its cause is gone."""
    station.alarms.acknowledge(alarm.name, person.name)


@router.get("/events")
async def events(station: TheStation) -> StreamingResponse:
    """Server-sent events: `board` for each verdict, `state`, and `alerts` when some are closed."""
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(
        station.events.stream(), headers=headers, media_type="text/event-stream"
    )


@router.get("/live.jpg", response_class=Response)
def live_view(station: TheStation) -> Response:
    """The camera's newest frame, or 503 when it is not live."""
    frame = station.camera.live_frame() if station.camera else None
    if frame is None:
        raise HTTPException(503, "there is no live picture")
    image = rescale(frame.image, min(1.0, _LIVE_VIEW_PIXELS / max(frame.image.shape)))
    return Response(encode_image(image, quality=80), media_type="image/jpeg")
