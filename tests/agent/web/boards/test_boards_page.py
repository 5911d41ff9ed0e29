"""The Boards page, in Chromium."""

from playwright.sync_api import expect

from tests.support.station import defective


def test_filters_survive_enter_reload_back_and_a_shared_link(page, running):
    running.inspect(defective(), serial="AB-1", lot="L1")
    running.inspect(b"", serial="AB-2")
    running.inspect(b"", serial="CD-3")
    rows = page.locator("#results tbody tr")
    page.goto(f"{running.url}/boards")
    page.get_by_label("Serial").fill("ab")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(2)
    page.get_by_label("Verdict").select_option("fail")
    page.reload()
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(2)
    page.goto(f"{running.url}/boards?lot=L1&product=default")
    expect(rows).to_have_count(1)

    # The outcome is at the foot of a long dialog, whose Close stays in reach.
    page.get_by_role("button", name="AB-1").press("Enter")
    page.get_by_role("button", name="With today's").press("Enter")
    expect(page.get_by_text("Today's recipe: model")).to_be_in_viewport(timeout=60_000)
    expect(close := page.get_by_role("button", name="Close")).to_be_in_viewport()
    close.press("Enter")
    page.get_by_role("link", name="The lot's record").click()
    expect(page.locator("#verdicts h1")).to_have_text("AB-1")
