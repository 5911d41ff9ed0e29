"""A hand scanner on every page, in Chromium."""

from playwright.sync_api import expect

from tests.agent.web.helpers import UNKNOWN, queued
from tests.support.browser import press, scan, shows


def test_a_scan_opens_its_board_and_changes_no_label(page, running):
    for priority, serial in enumerate(["SN-x1", "1234", "SN-X12f", "first"]):
        queued(running, serial, UNKNOWN, priority)
    page.goto(f"{running.url}/label")
    shows(page, "first")
    press(page, "2")
    for serial, pace in [("SN-X12f", 120), ("1234", 8), ("SN-x1", 0)]:
        scan(page, serial, pace)
        shows(page, serial)
    scan(page, "xxx")
    expect(page.locator("#toast")).to_have_text("No board has the serial xxx.")
    page.get_by_label("Note").fill("bent")
    page.wait_for_timeout(400)
    scan(page, "nothing", 0)
    expect(page.locator("#toast")).to_contain_text("nothing")
    expect(page.get_by_label("Note")).to_have_value("bent")
    scan(page, "first", 0)
    shows(page, "first")
    expect(page.locator("#boxes")).to_contain_text("mouse bite")  # its unsaved edit was kept
    for path in ("/", "/gallery", "/quality", "/products", "/changes", "/model", "/boards"):
        page.goto(running.url + path)
        scan(page, "SN-X12f", 0)
        expect(page.locator("#detail h1")).to_have_text("SN-X12f")
    assert running.station.store.labels.revision() == 0
