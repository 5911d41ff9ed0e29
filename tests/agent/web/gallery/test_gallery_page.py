"""The Gallery page, in Chromium."""

from playwright.sync_api import expect

from tests.agent.web.helpers import UNKNOWN, label_of, names_on, queued, type_name
from tests.support.browser import agree, new_page, press, settled, shows


def has_tiles(page, number):
    expect(page.locator(".tiles button")).to_have_count(number)
    settled(page)


def test_naming_clearing_renaming_and_merging_by_keyboard_are_undone_in_turn(page, running):
    boards = [queued(running, f"S{n}", UNKNOWN) for n in range(5)]
    page.goto(f"{running.url}/gallery")
    has_tiles(page, 5)
    press(page, "a x")
    has_tiles(page, 0)
    press(page, "z")
    has_tiles(page, 5)
    press(page, "a " + "ArrowRight " * 5 + "Space t")
    type_name(page, "solderbal")
    press(page, "Enter")
    has_tiles(page, 1)
    page.locator("#names").get_by_text("solderbal").click()
    expect(page.locator("#standing")).to_contain_text("Labelled on 4 boards")

    for typed in ("solderball", "solder ball", "spur"):
        page.get_by_role("button", name="Rename or merge").press("Enter")
        type_name(page, typed)
        press(page, "Enter")
        if typed == "spur":
            assert agree(page) == "Merge solder ball into spur?"
        expect(page.locator("#name")).to_have_text(typed)
        settled(page)
    assert sorted(names_on(running, board) for board in boards) == [[], *[["spur"]] * 4]
    for name in ("solder ball", "solderball", "solderbal"):
        press(page, "z")
        expect(page.locator("#name")).to_have_text(name)
        has_tiles(page, 4)
    press(page, "z")
    has_tiles(page, 0)
    assert running.station.store.labels.count() == 0


def test_undo_by_touch_outlasts_a_visit_to_label_and_a_network_cut(browser, running):
    both = queued(running, "both", [("unknown", 100, 100), ("short", 300, 200)])
    for serial in "ABC":
        queued(running, serial, UNKNOWN)
    with new_page(browser, 820, 1180, has_touch=True) as page:

        def tap(name):
            page.get_by_role("button", name=name).tap()

        def select(serial):
            page.locator(".tiles").get_by_text(f"? {serial}", exact=True).tap()

        page.goto(f"{running.url}/gallery")
        select("both")
        tap("No defect")
        has_tiles(page, 3)
        assert label_of(running, both)["boxes"] == running.get("/api/quality")["labelled"] == []
        select("A")
        tap("Open on Label")
        shows(page, "A")
        page.goto(f"{running.url}/label?board={both}&box=1")
        expect(page.locator("#boxes [aria-pressed=true]")).to_contain_text("false call")
        expect(page.locator("#history")).to_contain_text("1 call not looked at")
        expect(page.locator("#boxes")).to_contain_text("shortmodel's call")
        page.goto(f"{running.url}/boards?board={both}")
        expect(page.locator("#facts")).to_contain_text("has not looked at the others")
        page.goto(f"{running.url}/gallery")

        # This action arrives, but its reply is lost.
        page.route("**/api/gallery", lambda route: route.fetch() and route.abort(), times=1)
        select("B")
        tap("No defect")
        has_tiles(page, 2)
        select("C")
        page.context.set_offline(True)
        tap("Undo")
        expect(page.locator("#offline")).to_be_visible()
        with page.expect_response("**/api/gallery?*"):
            page.context.set_offline(False)
        settled(page)
        expect(page.locator("#selected")).to_have_text("1 of 2 selected")
        for tiles in (3, 4):
            tap("Undo")
            has_tiles(page, tiles)
        expect(page.locator("#undo")).to_be_disabled()
    assert running.station.store.labels.count() == 0
