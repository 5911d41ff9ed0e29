"""From the class filter on Boards to the lot's record and Quality, in Chromium."""

import time

from playwright.sync_api import expect

from agent.store.label_rows import Label
from boards.boxes import Boxes
from tests.support.station import stored
from tests.support.teaching import proof

SHORT = {"label": "short", "xyxy": [200, 150, 240, 190]}


def test_a_lot_s_pages_tell_what_technicians_found(page, running):
    store = running.station.store

    def board(serial, verdict, calls=(), lot="ÜB-7"):
        return stored(store, verdict, calls, serial=serial, lot=lot)

    running.label(board("ESCAPE", "pass").to_json(), [SHORT], author="ana")
    running.label(board("TWICE", "fail", [("spur", 100, 100)], "üb-7").to_json(), author="ben")
    board("TWICE", "pass")
    slip = board("SLIP", "pass")
    revision = running.label(slip.to_json(), [SHORT], author="cai").json()["revision"]
    store.labels.undo(slip, revision, Label("cai", time.time(), Boxes.of(), undo=True))

    page.goto(f"{running.url}/boards")
    page.get_by_label("Class").select_option("short")
    rows = page.locator("#results tbody tr")
    expect(rows).to_contain_text(["Found defective short, by ana"])
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="ESCAPE").press("Enter")
    expect(page.locator("#detail-picture .labelled")).to_have_text("short")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="ESCAPE")).to_be_focused()
    page.get_by_label("Class").select_option("")
    page.get_by_role("searchbox", name="Lot").fill("Üb-7")
    expect(rows).to_have_count(4)

    page.get_by_role("link", name="The lot's record").click()
    expect(page.locator("#totals td")).to_have_text([*"3111001", "66.7% of 3"])
    rows = page.locator("#boards tbody tr")
    expect(rows.locator("td:nth-child(2)")).to_have_text(
        ["ESCAPE", "TWICE Retested later", "TWICE Retest", "SLIP"]
    )
    expect(rows.locator("td:nth-child(5)")).to_have_text(
        ["✕ Found defective short, by ana", "✓ Found good by ben", "", ""]
    )
    expect(page.locator("#verdicts .labelled")).to_have_count(1)
    expect(page.locator("#verdicts section", has_text="ESCAPE").locator(".crop")).to_have_count(1)
    expect(page.locator("#verdicts s")).to_contain_text("cai")

    # The spur that was called at 0.9 stops no board any more, whichever class is varied.
    running.send("PUT", "/api/products/default", {"thresholds": {"spur": 0.95}})
    proof(running)
    page.goto(f"{running.url}/quality?lot=üB-7")
    for name in ("spur", "short"):
        page.get_by_label("Setting").select_option(name)
        in_use = page.locator("#what-if tr", has_text="In use").locator("td")
        threshold = running.station.model.folder.manifest.thresholds["short"]
        expect(in_use).to_contain_text([str(0.95 if name == "spur" else threshold), "0 of 1"])
