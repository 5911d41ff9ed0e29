"""The Label page, in Chromium."""

import pytest
from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.agent.store.test_label_upgrades import write_old_state
from tests.agent.web.helpers import (
    UNKNOWN,
    boxes_of,
    drag,
    label_of,
    names_on,
    on_screen,
    queued,
    type_name,
)
from tests.support.browser import new_page, press, settled, shows
from tests.support.station import board_file, running_station, stored
from tests.support.teaching import stained


def test_a_labelling_pass_by_keyboard(page, running):
    right, edited, skipped, good = (
        queued(running, name, priority=-n) for n, name in enumerate("ABCD")
    )
    page.goto(f"{running.url}/label")
    shows(page, "A")
    page.get_by_label("Your name").fill("Night shift")
    press(page, "Enter ?")
    expect(page.locator("#help")).to_be_visible()
    press(page, "Escape Enter")
    shows(page, "B")
    assert len(boxes_of(running, right)) == 3
    assert label_of(running, right)["author"] == "Night shift"

    press(page, "j 2 ArrowRight ArrowRight ArrowUp Shift+ArrowDown")  # rename, move and resize
    press(page, "j f")  # a false call
    press(page, "j f z")  # one taken back
    press(page, "0 + + + Escape ArrowRight ArrowDown ArrowDown n 3")  # a new box, under zoom
    view = page.locator("#view").bounding_box()
    middle = (view["x"] + view["width"] / 2, view["y"] + view["height"] / 2)
    (left, top), (x1, _) = on_screen(page, 0, 0), on_screen(page, 1, 0)
    x, y = (middle[0] - left) / (x1 - left), (middle[1] - top) / (x1 - left)
    assert x1 - left > 4
    assert x > 245 and y > 190  # panned away from the centre
    press(page, "Enter")
    shows(page, "C")
    assert boxes_of(running, edited) == [
        ("mouse_bite", [102, 99, 122, 120]),
        ("spur", [400, 60, 420, 80]),
        ("open_circuit", pytest.approx([x - 16, y - 16, x + 16, y + 16], abs=0.5)),
    ]
    assert boxes_of(running, edited, "false_calls") == [("short", [300, 200, 320, 220])]

    press(page, "s")
    shows(page, "D")
    press(page, "x")
    expect(page.locator("#nothing")).to_be_visible()
    assert (boxes_of(running, good), len(boxes_of(running, good, "false_calls"))) == ([], 3)
    assert [board["id"] for board in running.get("/api/queue")["boards"]] == [skipped]

    settled(page)
    press(page, "b")
    shows(page, "D")
    press(page, "f Enter")
    wait_for(lambda: boxes_of(running, good) == [("spur", [100, 100, 120, 120])])


def test_the_mouse_draws_moves_and_resizes_on_the_right_pixels_under_zoom(page, running):
    board = queued(running, "A", [("spur", 300, 200)])
    page.goto(f"{running.url}/label")
    shows(page, "A")
    page.mouse.move(*on_screen(page, 300, 200))
    page.mouse.wheel(0, -500)
    wait_for(lambda: page.locator("#view image").bounding_box()["width"] > 2000)
    page.mouse.move(400, 200)
    page.mouse.down()
    page.mouse.move(380, 230, steps=2)  # a pan
    page.mouse.up()
    drag(page, (310, 210), (315, 205))
    drag(page, (325, 215), (333, 221))
    press(page, "d")
    drag(page, (290, 190), (270, 175))
    press(page, "Enter")
    expect(page.locator("#nothing")).to_be_visible()
    assert [xyxy for _, xyxy in boxes_of(running, board)] == [
        pytest.approx([305, 195, 333, 221], abs=0.5),
        pytest.approx([270, 175, 290, 190], abs=0.5),
    ]


def test_labelling_by_touch(browser, running):
    board = queued(running, "A", [("spur", 100, 100)])
    with new_page(browser, 820, 1180, has_touch=True) as page:
        page.goto(f"{running.url}/label")
        shows(page, "A")
        page.get_by_role("button", name="False call").tap()
        x, y = on_screen(page, 240, 180)
        fitted = page.locator("#view image").bounding_box()["width"]
        fingers = page.context.new_cdp_session(page)
        for kind, apart in [
            ("touchStart", 40),
            ("touchMove", 70),
            ("touchMove", 100),
            ("touchEnd", 0),
        ]:
            points = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        wait_for(lambda: page.locator("#view image").bounding_box()["width"] > 2.4 * fitted)
        draw = page.get_by_role("button", name="Draw")
        while draw.get_attribute("aria-pressed") != "true":  # a tap may only end the pinch
            draw.tap()
            page.wait_for_timeout(500)
        page.touchscreen.tap(*on_screen(page, 240, 180))
        page.locator("#classes").get_by_text("pin hole").tap()
        page.get_by_role("button", name="Confirm 1 defect").tap()
        expect(page.locator("#nothing")).to_be_visible()
    assert boxes_of(running, board) == [("pin_hole", pytest.approx([224, 164, 256, 196], abs=1))]


def test_naming_by_keyboard_and_by_touch(browser, page, running):
    first, second, third = (queued(running, name, UNKNOWN, -n) for n, name in enumerate("ABC"))
    page.goto(f"{running.url}/label")
    shows(page, "A")
    press(page, "t")
    expect(page.locator("#naming .choices")).to_contain_text("spur")
    press(page, "Enter")  # with nothing typed and no name that it resembles, none is chosen
    type_name(page, "Solder ball")
    expect(page.locator("#naming")).to_contain_text("solder ballNew name")
    press(page, "Enter Enter")
    shows(page, "B")
    press(page, "t")
    type_name(page, "soldre bal")
    expect(page.locator("#naming .choices button")).to_have_text(
        ["solder ball", "soldre balNew name"]
    )
    press(page, "Enter")
    expect(page.locator("#examples img")).to_have_count(1)
    press(page, "Enter")
    shows(page, "C")
    with new_page(browser, 820, 1180, has_touch=True) as tablet:
        tablet.goto(f"{running.url}/label?board={third}")
        shows(tablet, "C")
        tablet.get_by_role("button", name="Name").tap()
        tablet.locator("#naming").get_by_text("solder ball").tap()
        tablet.get_by_role("button", name="Confirm 1 defect").tap()
        expect(tablet.locator("#saved")).to_contain_text("Saved C as defective: solder ball.")
    assert [names_on(running, board) for board in (first, second, third)] == [["solder_ball"]] * 3


def test_z_takes_back_a_save_even_of_the_last_board(page, running):
    boards = [queued(running, "A", UNKNOWN, 2), queued(running, "B", UNKNOWN)]
    page.goto(f"{running.url}/label")
    shows(page, "A")
    press(page, "x")
    shows(page, "B")
    expect(page.locator("#saved")).to_contain_text("Saved A as good.")
    press(page, "Enter")
    expect(page.locator("#nothing")).to_be_visible()
    page.reload()
    settled(page)
    press(page, "z")
    shows(page, "B")
    page.get_by_role("button", name="Take that back").click()
    shows(page, "A")
    expect(page.locator("#box-count")).to_have_text("Defects · 1")
    expect(page.locator("#waiting")).to_have_text("2 waiting")
    tab = page.evaluate("sessionStorage.tab")
    assert [board["id"] for board in running.get("/api/queue", tab=tab)["boards"]] == boards


def test_label_shows_the_same_place_on_good_boards_and_quality_other_sensitivities(
    page, taught_folder
):
    with running_station(taught_folder) as running:
        running.inspect(stained(), serial="S")
        page.goto(f"{running.url}/label")
        shows(page, "S")
        loaded = "(images) => images.filter((one) => one.naturalWidth).length"
        wait_for(lambda: page.locator("#same-place img").evaluate_all(loaded) == 4, 30)
        press(page, "Enter")
        expect(page.locator("#saved")).to_contain_text("Saved S")
        page.goto(f"{running.url}/quality")
        expect(page.locator("#what-if tr", has_text="In use")).to_contain_text(
            "0 of 1, at most 95%"
        )


def test_names_in_any_script_keep_their_number_keys(page, running):
    names = ["สายขาด", "टूटा पैड", "ash"]
    boards = [queued(running, serial, UNKNOWN, -n) for n, serial in enumerate("ABCD")]
    page.goto(f"{running.url}/label")
    for serial, name in zip("ABC", names, strict=True):
        shows(page, serial)
        press(page, "t")
        page.locator("#naming input").fill(name)
        page.locator("#naming button", has_text="New name").click()
        expect(page.locator("#boxes")).to_contain_text(name)
        press(page, "Enter")
    shows(page, "D")
    page.get_by_role("button", name="Fit").focus()
    press(page, "8 n 9 n l Escape Enter")
    expect(page.locator("#nothing")).to_be_visible()
    assert names_on(running, boards[3]) == ["สายขาด", "टूटा_पैड", "large_fault"]


def test_a_tablet_shows_every_button_and_a_large_board_both_ways_up(browser, running):
    store, calls = running.station.store, [("unknown", 40 * n, 100) for n in range(1, 7)]
    taught = {"golden": store.images.add_golden(board_file()), "reference": "r1"}
    stored(store, "fail", calls, serial="SN-2026-000123", priority=1, **taught)
    in_reach = """(nodes) => nodes.filter((node) => {
        const { left, top, right, bottom } = node.getBoundingClientRect();
        const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
        const whole = corners.every((at) => node.contains(document.elementFromPoint(...at)));
        return whole && node.scrollWidth <= node.clientWidth && bottom - top >= 44;
    }).length"""
    with new_page(browser, has_touch=True, width=1024) as page:
        page.goto(f"{running.url}/label")
        shows(page, "SN-2026-000123")
        buttons, rows = (
            page.locator("main button:visible:not(#boxes *)"),
            page.locator("#boxes > *"),
        )
        for width, height in [(1024, 768), (768, 1024), (1280, 720), (800, 1200)]:
            page.set_viewport_size({"width": width, "height": height})
            assert buttons.evaluate_all(in_reach) == buttons.count() > 20, (width, height)
            assert rows.evaluate_all(in_reach) >= 2, (width, height)
            assert page.locator("#view").bounding_box()["height"] > 340, (width, height)


def test_labels_of_earlier_releases_count_truly_and_are_undone_into_the_queue(page, tmp_path):
    (tmp_path / "state").mkdir()
    write_old_state(tmp_path / "state")
    with running_station(tmp_path) as running:
        page.goto(f"{running.url}/quality?lot=große-ü")
        expect(page.locator("#labelled")).to_have_text("splash1")
        page.goto(f"{running.url}/label?board=1")
        expect(page.locator("#history")).to_contain_text("1 defect, 1 call not looked at")
        expect(page.locator("#waiting")).to_have_text("2 waiting")
        # Z reaches only this tab's own saves, so a label that old is undone through the route.
        running.send("POST", "/api/labels/undo", {"labels": [{"board": 3, "revision": 3}]})
        for board in (1, 2):
            running.send("POST", f"/api/boards/{board}/skip")
        page.goto(f"{running.url}/label")
        shows(page, "all seen")
        expect(page.locator("#waiting")).to_have_text("3 waiting")
        expect(page.locator("#boxes")).to_contain_text("spurmodel's call")
