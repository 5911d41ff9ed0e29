"""Two technicians on Label at once: neither replaces the other's label without choosing to."""

from playwright.sync_api import expect

from tests.agent.web.helpers import MARKUP, label_of, names_on, queued
from tests.support.browser import new_page, press, settled, shows

SPUR = [("spur", 100, 100)]


def test_conflicts_drafts_and_a_colleagues_undo(browser, page, running):
    first, second, third = (queued(running, name, SPUR, -n) for n, name in enumerate("ABC"))
    conflict, boxes, note = page.locator("#conflict"), page.locator("#boxes"), page.locator("#note")

    def meets_conflict(text):
        expect(conflict).to_contain_text(text)
        expect(conflict).to_be_visible()
        settled(page)

    with page.expect_response("**/viewer"):
        page.goto(f"{running.url}/label")
    shows(page, "A")
    with new_page(browser) as other:

        def labels(board, serial, keys):
            other.goto(f"{running.url}/label?board={board}")
            shows(other, serial)
            press(other, keys)
            expect(other.locator("#saved")).to_contain_text(f"Saved {serial}")
            settled(other)

        other.goto(f"{running.url}/label")
        shows(other, "B")
        other.get_by_label("Your name").fill(MARKUP)
        other.goto(f"{running.url}/label?board={first}")
        expect(other.locator("#company")).to_contain_text("open too")
        labels(first, "A", "4 Enter")

        # Show theirs drops my edits, so that Enter confirms theirs.
        press(page, "2 Enter")
        meets_conflict(f"It is now {MARKUP}'s (1 defect)")
        page.get_by_role("button", name="Show theirs").click()
        expect(boxes).to_contain_text("short")
        expect(conflict).to_be_hidden()
        settled(page)
        press(page, "Enter")
        expect(page.locator("#saved")).to_contain_text("Saved A as defective: short.")

        # A skipped board's draft keeps its note, and the label that it started from.
        page.goto(f"{running.url}/label?board={second}")
        shows(page, "B")
        press(page, "2")
        note.fill("bent")
        press(page, "Escape s")
        expect(note).to_have_value("")
        labels(second, "B", "x")
        settled(page)
        press(page, "b")
        meets_conflict("(good)")
        expect(note).to_have_value("bent")
        with page.expect_response("**/label") as refused:
            press(page, "Enter")
        assert refused.value.status == 409 and names_on(running, second) == []
        settled(page)
        page.get_by_role("button", name="Replace with mine").click()
        expect(page.locator("#saved")).to_contain_text("Saved B as defective: mouse bite.")
        assert label_of(running, second)["note"] == "bent"

        # The label that I opened is taken back meanwhile.
        labels(third, "C", "Enter")
        page.goto(f"{running.url}/label?board={third}")
        shows(page, "C")
        press(other, "z")
        expect(other.locator("#saved")).to_contain_text("Undone")
        press(page, "Enter")
        meets_conflict("has been taken back")
        page.get_by_role("button", name="Replace with mine").click()
        expect(page.locator("#saved")).to_contain_text("Saved C")
    assert names_on(running, third) == ["spur"]
