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
    page.get_by_role("link", name="The lot's record").click()
    expect(page.locator("#verdicts h1")).to_have_text("AB-1")
