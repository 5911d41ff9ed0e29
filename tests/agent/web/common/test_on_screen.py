"""An action belongs to what was on screen when it began, and a slip is no drag."""

import time

from playwright.sync_api import expect

from tests.agent.web.helpers import boxes_of, on_screen, queued
from tests.support.browser import middle, new_page, settled, shows, touch, type_at

NOTE_EACH_BOARD = """new MutationObserver(() => (window.appeared = Date.now() / 1000))
    .observe(document.getElementById("heading"), { childList: true })"""


def test_double_taps_repeated_keys_and_slipping_fingers(browser, running):
    boards = [queued(running, name, [("spur", 100, 100)], -n) for n, name in enumerate("ABCDE")]
    with new_page(browser, 1180, 820, has_touch=True) as page:

        def stays_on(serial):
            page.wait_for_timeout(300)  # for a key that the scanner still holds
            shows(page, serial)
            assert running.station.store.labels.count() == "ABCDE".index(serial)

        page.goto(f"{running.url}/label")
        shows(page, "A")
        page.evaluate(NOTE_EACH_BOARD)
        all_good = page.get_by_role("button", name="All good")
        touch(page, middle(all_good))
        shows(page, "B")
        touch(page, middle(all_good), at=page.evaluate("appeared") + 0.1)
        stays_on("B")

        type_at(page, "x", 0)
        shows(page, "C")
        for key, delay in [("x", 0.1), ("\r", 0.1), ("s", 0.1), ("f", -2)]:
            type_at(page, key, 0, start=page.evaluate("appeared") + delay)
            stays_on("C")
        expect(page.locator("#box-count")).to_have_text("Defects · 1")
        all_good.focus()
        type_at(page, "\r", 0, autoRepeat=True)
        stays_on("C")

        x, y = on_screen(page, 110, 110)
        for slip in (5, 12):
            touch(page, (x, y), (x + slip, y))
        page.get_by_role("button", name="Confirm 1 defect").tap()
        shows(page, "D")
        assert boxes_of(running, boards[2]) == [("spur", [100, 100, 120, 120])]
        touch(page, (x, y), (x + 20, y), on_screen(page, 210, 110))
        page.get_by_role("button", name="Confirm 1 defect").tap()
        shows(page, "E")
        assert round(boxes_of(running, boards[3])[0][1][0]) == 200

        # The second half of a double tap on a name does not reach the page under the dialog.
        page.get_by_role("button", name="Draw").tap()
        page.get_by_role("button", name="Name").tap()
        name, now = middle(page.locator("#naming").get_by_text("short")), time.time() + 1
        touch(page, name, at=now)
        expect(page.locator("#naming")).to_have_count(0)
        touch(page, name, at=now + 0.2)
        settled(page)
        expect(page.locator("#box-count")).to_have_text("Defects · 1")
