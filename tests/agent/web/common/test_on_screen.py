"""An action belongs to what was on screen when it began, and a slip is no drag."""

import time

from playwright.sync_api import expect

from tests.agent.web.helpers import boxes_of, on_screen, queued
from tests.support.browser import middle, new_page, press, settled, shows, touch, type_at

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


def test_no_press_acts_twice_or_answers_a_question_and_the_focus_stays(browser, running):
    for serial in "AB":
        queued(running, serial)
    running.send("PUT", "/api/products/relay", {})
    with new_page(browser, 820, 1180, has_touch=True) as page:
        page.goto(running.url)
        shadow, question = page.locator("#shadow-switch"), page.locator("#question")
        sound, now = page.locator("#sound"), time.time()
        for delay in (0, 0.4):
            touch(page, middle(sound), at=now + delay)
        page.wait_for_timeout(200)
        expect(sound).to_have_attribute("aria-pressed", "true")
        sound.dblclick()
        expect(sound).to_have_attribute("aria-pressed", "false")
        type_at(page, "\r\r", 0)
        expect(sound).to_have_attribute("aria-pressed", "true")

        # The line shows through a question, and a second Enter does not answer it with yes.
        shadow.press("Enter")
        running.inspect(b"", serial="BEHIND")
        expect(page.locator("#verdict")).to_contain_text("BEHIND")
        press(page, "Enter")
        expect(question).to_have_count(0)
        expect(shadow).to_be_focused()
        assert not running.get("/api/status")["shadow"]

        # A button that is rebuilt keeps the focus, and one that goes leaves it to its card.
        page.goto(f"{running.url}/products")
        (relay := page.locator("#list").get_by_role("button", name="relay")).press("Enter")
        expect(page.locator("#name")).to_have_text("relay")
        expect(relay).to_be_focused()
        settled(page)
        page.get_by_role("button", name="Put on the line").press("Enter")
        expect(page.locator("section:has(#on-line:visible)")).to_be_focused()

        page.goto(f"{running.url}/label")
        expect(page.locator("#boxes button")).to_have_count(3)
        settled(page)
        (short := page.locator("#classes [value=short]")).press("Enter")
        expect(short).to_have_attribute("aria-pressed", "true")
        expect(short).to_be_focused()
        press(page, "Escape Enter")
        expect(page.locator("#saved")).to_contain_text("defective: short, short, spur")
