"""Every route of a station has a typed answer, and gives what it declares."""

from tests.support.openapi import check_answers, untyped_routes
from tests.support.station import running_station
from tests.support.teaching import GOOD, stained


def test_every_route_declares_its_answer_and_keeps_to_it(taught_folder):
    with running_station(taught_folder, learning={"enabled": True}) as running:
        assert untyped_routes(running.get("/openapi.json")) == []
        board = running.inspect(stained(), serial="SN-1")
        running.label(board, [{"label": "short", "xyxy": [10, 10, 40, 40]}]).raise_for_status()
        running.inspect(stained(1))
        running.inspect(GOOD)
        values = {"board_id": board["id"], "change_id": 1, "name": "default"}
        unanswered = check_answers(running.http, values, serial="SN-1", code="SN-1", name="short")
    # There is no camera and no second inspection, and the first change cannot be taken back.
    assert {route.rpartition("/")[2] for route in unanswered} == {
        "measures",
        "reinspection",
        "undo",
    }
