"""What a station is put through before its state is kept, so that it writes every format."""

from typing import Any

from boards.images import encode_image
from rig.line import running_line, specimen
from rig.mosquitto import wait_for
from rig.plant import Plant
from tests.support.panels import panel

TAUGHT = "taught"
LOT = "WO-1"
_LENGTH = {"start": [8, 8], "end": [408, 8], "length_mm": 40, "origin": [8, 328]}
_PARTS = b"Ref,PosX,PosY,Side\nR7,14,15,top\nU1,30,5,top\n"


def _send(plant: Plant, method: str, path: str, **request: Any) -> Any:
    reply = plant.agent.http.request(method, f"/api/{path}", **request)
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def _teach_a_product(plant: Plant) -> None:
    _send(plant, "PUT", f"products/{TAUGHT}", json={})
    for number in (0, 2):
        _send(plant, "PUT", f"products/{TAUGHT}/good-boards", content=specimen(number).data)
    wait_for(lambda: _send(plant, "GET", f"products/{TAUGHT}/teaching")["state"] == "taught", 180)


def _inspect_a_panel(plant: Plant) -> None:
    image, positions = panel()
    picture = encode_image(image)
    _send(plant, "PUT", "products/panel", json={})
    _send(plant, "PUT", "products/panel/panel/picture", content=picture)
    _send(plant, "PUT", "products/panel/panel", json={"positions": positions})
    _send(plant, "PUT", "products/panel/golden", content=picture)
    _send(plant, "PUT", "products/panel/geometry", json=_LENGTH)
    _send(plant, "PUT", "products/panel/parts", content=_PARTS)
    _send(plant, "POST", "products/panel/activate")
    _send(plant, "POST", "inspect", content=picture, params={"serial": "P1", "lot": LOT})


def _name_a_fault(plant: Plant) -> None:
    board = _send(plant, "POST", "inspect", content=specimen(3).data)
    boxes = [{"label": "flux", "xyxy": [20, 20, 40, 40]}]
    label = {"base_revision": board["revision"], "boxes": boxes, "new_names": True}
    _send(plant, "PUT", f"boards/{board['id']}/label", json=label)
    _send(plant, "POST", "names/rename", json={"name": "flux", "to": "flux_residue"})
    _send(plant, "POST", "names/propose", json={"name": "flux_residue"})
    wait_for(lambda: plant.aggregator.get("/api/status")["proposals"])


def work(plant: Plant) -> None:
    """Leaves "Mk 2" on the line, and the last three results unsent."""
    with running_line(plant) as line:
        settings = {"scale": 1, "thresholds": {"spur": 0.4}, "ignore": [[0, 0, 20, 20]]}
        _send(plant, "PUT", "products/Mk 2", json=settings)
        _send(plant, "PUT", "products/Mk 2/golden", content=specimen(0).data)
        _send(plant, "POST", "products/Mk 2/activate")
        for _ in range(4):
            line.drop_file()
        wait_for(lambda: len(line.ledger.published) >= len(line.ledger.sent))
        for _ in range(2):
            line.label(plant.agent.get("/api/boards", verdict="fail")["boards"][0])
        plant.complete_round()

        _send(plant, "PUT", "lot", json={"lot": LOT})
        _teach_a_product(plant)
        _inspect_a_panel(plant)
        _send(plant, "POST", "products/Mk 2/activate")
        _name_a_fault(plant)

        # These results stay in the outbox.
        plant.plant_broker.stop()
        for _ in range(3):
            line.upload()
