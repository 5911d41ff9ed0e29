"""What a station is put through before its state is kept, so that it writes every format."""

from functools import partial
from typing import Any

from boards.images import encode_image
from rig.line import clean_board, running_line, specimen
from rig.mosquitto import wait_for
from rig.plant import Plant
from tests.support.panels import panel

TAUGHT = "taught"
LOT = "WO-1"
_LABELLED = 5
"""Faulty boards. So many give some classes enough examples for the fleet's classifier."""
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


def _prove_and_qualify(plant: Plant) -> None:
    zone = {"xyxy": [40, 40, 90, 90]}
    _send(plant, "PUT", f"products/{TAUGHT}", json={"critical": [zone]})
    _send(plant, "PUT", "products/Mk 2", json={"thresholds": {"spur": 0.35}})
    for name in (TAUGHT, "Mk 2"):
        wait_for(partial(_is_live, plant, name), 180)
    board = _send(plant, "POST", "inspect", content=clean_board(100))
    label = {"base_revision": board["revision"], "boxes": []}
    _send(plant, "PUT", f"boards/{board['id']}/label", json=label)
    _send(plant, "POST", "products/Mk 2/qualification")
    wait_for(lambda: _send(plant, "GET", "products/Mk 2/qualification")["outcome"], 180)


def _is_live(plant: Plant, product: str) -> bool:
    return bool(_send(plant, "GET", f"products/{product}/proof")["state"] == "live")


def _has_the_fleets_names(plant: Plant) -> bool:
    fleet, names = plant.aggregator.get("/api/status"), _send(plant, "GET", "names/classifier")
    is_installed = _send(plant, "GET", "model")["live"]["id"] == fleet["releases"][0]["model"]
    is_learning = names["learning"] or names["pending"]
    return bool(fleet["classifier"]["examples"]) and is_installed and not is_learning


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
        for _ in range(2 * _LABELLED):
            line.drop_file()
        wait_for(lambda: len(line.ledger.published) >= len(line.ledger.sent))
        for board in plant.agent.get("/api/boards", verdict="fail")["boards"]:
            line.label(board)
        wait_for(lambda: _has_the_fleets_names(plant), 180)
        plant.complete_round()

        _send(plant, "PUT", "lot", json={"lot": LOT})
        _teach_a_product(plant)
        _inspect_a_panel(plant)
        _send(plant, "POST", "products/Mk 2/activate")
        _name_a_fault(plant)
        _prove_and_qualify(plant)
        wait_for(lambda: _has_the_fleets_names(plant), 180)

        # These results stay in the outbox.
        plant.plant_broker.stop()
        for _ in range(3):
            line.upload()
