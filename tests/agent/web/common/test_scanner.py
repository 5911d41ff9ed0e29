"""A hand scanner on every page, in Chromium."""

from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.agent.web.helpers import UNKNOWN, names_on, queued
from tests.support.browser import press, scan, shows, type_at


def test_a_scan_opens_its_board_and_changes_no_label(page, running):
    paces = {"SN-X12f": 120, "x1": 150, "3x3": 150, "SN12": 120, "7": 8, "4f": 8, "SN-x1": 0}
    for priority, serial in enumerate([*paces, "1234", "first"]):
        queued(running, serial, UNKNOWN, priority)
    page.goto(f"{running.url}/label")
    shows(page, "first")
    press(page, "2")
    page.wait_for_timeout(300)
    for serial, pace in paces.items():
        scan(page, serial, pace, ending="\r\r")
        shows(page, serial)
    for serial in ("xxx", "x2"):
        scan(page, serial, ending="\r\r")
        expect(page.locator("#toast")).to_have_text(f"No board has the serial {serial}.")
    page.get_by_label("Note").fill("bent")
    for serial in ("nothing", "n2"):
        page.wait_for_timeout(400)
        scan(page, serial, 0, ending="\r\r")
        expect(page.locator("#toast")).to_contain_text(serial)
        expect(page.get_by_label("Note")).to_have_value("bent")
    page.wait_for_timeout(400)
    scan(page, "SN12", 120, ending="\r\r")
    shows(page, "SN12")
    press(page, "b")
    expect(page.get_by_label("Note")).to_have_value("bent")
    shows(page, "SN-x1")
    scan(page, "first", 0)
    shows(page, "first")
    expect(page.locator("#boxes")).to_contain_text("mouse bite")  # its unsaved edit was kept

    # With the page's own timers, a slow scanner's first keys reach the boxes, and are taken back.
    type_at(page, "1234\r", 120)
    shows(page, "1234")
    press(page, "b")
    shows(page, "first")
    expect(page.locator("#boxes")).to_contain_text("mouse bite")
    page.goto(f"{running.url}/products")
    expect(page.locator("#name")).to_have_text("default")
    page.get_by_placeholder("New product").focus()
    scan(page, "SN12", 120)
    expect(page.locator("#detail h1")).to_have_text("SN12")
    assert [one["name"] for one in running.get("/api/products")["products"]] == ["default"]
    for path in ("/", "/gallery", "/quality", "/products", "/changes", "/model", "/boards"):
        page.goto(running.url + path)
        scan(page, "SN-X12f", 0)
        expect(page.locator("#detail h1")).to_have_text("SN-X12f")
    scan(page, "nothing", 0)
    expect(page.locator("#toast:popover-open")).to_contain_text("nothing")  # over the dialog
    assert running.station.store.labels.revision() == 0


def test_capitals_by_hand_a_scan_during_a_save_and_a_scan_of_a_lot(page, running):
    first, *_ = [queued(running, name, UNKNOWN, -n) for n, name in enumerate(["A", "B", "SN-9"])]
    page.goto(f"{running.url}/label")
    shows(page, "A")
    scan(page, "JFF4", 130)  # a person's pace, and no board's serial
    shows(page, "B")
    assert names_on(running, first) == ["short"]

    saves = []
    page.route("**/api/boards/*/label", lambda route: saves.append(route))
    press(page, "x")
    wait_for(lambda: page.wait_for_timeout(20) or saves)
    with page.expect_response("**/api/scan?*"):
        scan(page, "A", 0)
    saves[0].continue_()
    expect(page.locator("#saved")).to_contain_text("Saved B")
    shows(page, "A")

    running.send("PUT", "/api/lot", {"lot": "L2"})
    page.goto(running.url)
    lot = page.locator("#lot")
    for old, new, pace, keys in [("L2", "WO-77", 8, "End"), ("WO-77", "WO-78", 100, "")]:
        expect(lot).to_have_value(old)
        lot.click()
        press(page, keys)
        scan(page, new, pace)
        expect(page.locator("#toast")).to_contain_text(f"lot {new}.")
        assert running.get("/api/status")["lot"] == new
