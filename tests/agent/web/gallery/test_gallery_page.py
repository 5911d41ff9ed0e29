"""The Gallery page, in Chromium."""

from playwright.sync_api import expect

from tests.agent.web.helpers import UNKNOWN, names_on, queued, type_name
from tests.support.browser import press


def test_the_gallery_names_clears_undoes_and_renames(page, running):
    boards = [queued(running, f"S{n}", UNKNOWN) for n in range(5)]
    page.goto(f"{running.url}/gallery")
    expect(page.locator(".tiles button")).to_have_count(5)
    press(page, "a x")
    expect(page.locator(".tiles button")).to_have_count(0)
    press(page, "z")
    page.get_by_role("button", name="Select these 5").click()
    page.locator(".tiles button", has_text="S0").click()
    press(page, "t")
    type_name(page, "flux")
    press(page, "Enter")
    expect(page.locator(".tiles button")).to_have_count(1)
    page.locator("#names").get_by_text("flux").click()
    expect(page.locator("#standing")).to_contain_text("Labelled on 4 boards")
    page.get_by_role("button", name="Rename or merge").click()
    type_name(page, "residue")
    press(page, "Enter")
    expect(page.locator("#standing")).to_contain_text("Formerly flux")
    assert [names_on(running, board) for board in boards] == [[], *[["residue"]] * 4]
