"""A two-sided panel under a GigE camera and a folder, with a PLC on OPC UA."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from boards.images import size_of
from rig.mosquitto import Mosquitto, wait_for
from tests.support.browser import chromium, new_page
from tests.support.gige import GigeCamera, on_loopback_alone
from tests.support.mes import subscriber
from tests.support.panels import CODE_ZONE, lay_out, panel, png, side
from tests.support.plc import OPCUA, OpcUaPlc
from tests.support.station import running_station
from tests.support.teaching import teaching

BOTTOM = "relay · bottom"
# A board of 400x320 px lies 8 px inside its box. At 10 px a millimetre, it is 40x32 mm.
LENGTH = {"start": [8, 8], "end": [408, 8], "length_mm": 40, "origin": [408, 328], "mirrored": True}
PARTS = b"Ref,PosX,PosY,Side\nR7,14,15,bottom\nU1,30,5,bottom\nC3,15,14,top\n"


def top(number):
    return panel(codes=[f"N{number}-{position}X" for position in range(1, 7)])


def set_up(running):
    lay_out(running, "relay", *top(0), golden=False, ignore=[CODE_ZONE])
    running.send("POST", "/api/products/relay/views", {"view": "bottom", "source": "below"})
    lay_out(running, BOTTOM, *panel(design=5), golden=False)
    for name, picture in (("relay", top(0)[0]), (BOTTOM, panel(design=5)[0])):
        running.send("PUT", f"/api/products/{name}/good-boards", png(picture))
    for name in ("relay", BOTTOM):
        teaching(running, product=name)
    running.send("PUT", f"/api/products/{BOTTOM}/geometry", LENGTH)
    running.send("PUT", f"/api/products/{BOTTOM}/parts", PARTS, side="bottom")
    teaching(running, product=BOTTOM)


@on_loopback_alone
def test_the_one_defective_board_is_reported_everywhere_under_its_own_serial(tmp_path, backbone):
    (inbox := tmp_path / "in").mkdir()
    stained = cv2.circle(side(5)[0].copy(), (250, 180), 12, (200, 120, 160), -1)
    source = {"kind": "genicam", "device": "GV01", "trigger": "request", "pixel_format": "RGB8"}
    settings = {
        "source": source | {"region": [0, 0, *size_of(top(0)[0])], "packet_size": 8000},
        "sources": {"below": {"kind": "folder", "path": inbox, "settle_seconds": 0.1}},
        "serial": {"barcode": True, "file_name_pattern": r"P\d+"},
        "opcua": OPCUA,
    }
    with (
        GigeCamera(tmp_path, top(1)[0]) as camera,
        Mosquitto(tmp_path / "broker") as broker,
        subscriber(broker) as heard,
        running_station(
            tmp_path, mqtt={"port": broker.port, "prefix": "plant"}, **settings
        ) as running,
        OpcUaPlc(running.opcua_port) as plc,
        chromium() as browser,
        new_page(browser) as page,
    ):
        set_up(running)
        wait_for(lambda: plc.read()["ready"])
        plc.ask(1, "P1", Product="relay", Lot="WO-9")
        (inbox / "P1.png").write_bytes(png(panel(design=5)[0]))
        assert plc.answer(1)["accept"], plc.values("Results.Verdicts", "Results.Reasons")

        page.goto(running.url)
        camera.show(top(2)[0])
        plc.ask(2, "P2")
        (inbox / "P2.png").write_bytes(png(panel(design=5, faulty={5: stained})[0]))
        assert (plc.answer(2)["accept"], plc.read()["verdict"]) == (False, 2)
        told = plc.values(
            "Results.Product", "Results.Failed", "Defects.Serials", "Defects.Designators"
        )
        assert told == ["relay", [5], ["N2-5X"], ["R7"]]
        (x,), (y,) = plc.values("Defects.X", "Defects.Y")
        assert (x, y) == pytest.approx((15, 14), abs=0.6)

        results = wait_for(lambda: len(found := heard("result")) == 12 and found)
        (failed,) = (one for one in results if one["verdict"] != "pass")
        assert (failed["serial"], failed["panel"], failed["lot"]) == ("N2-5X", "P2", "WO-9")
        assert [(one["view"], one["x_mm"], one["y_mm"]) for one in failed["defects"]] == [
            ("bottom", x, y)
        ]

        expect(page.locator("#verdict")).to_contain_text("N2-5X")
        expect(page.locator("#crops")).to_contain_text("mm, near R7")
        page.goto(f"{running.url}/record?serial=N2-5X")
        expect(page.locator(".view")).to_have_count(2)
        expect(page.locator("#verdicts")).to_contain_text(re.compile(r"at 1[45]\.\d, 1[34]\.\d mm"))
        page.goto(f"{running.url}/quality?lot=WO-9")
        expect(page.locator("#parts")).to_contain_text("R7")
        expect(page.locator("#figures")).to_contain_text("91.7%")

        plc.ask(3, "P3", Product="no such")
        assert plc.answer(3)["verdict"] == 3
        assert plc.values("Results.Reasons") == [["no product is called no such"]]
