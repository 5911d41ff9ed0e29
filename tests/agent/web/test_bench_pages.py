"""Naming, undo, scanning and setting a line up, in Chromium."""

import cv2
import pytest
from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.support.browser import chromium, new_page, press, scan, shows
from tests.support.camera import StreamCamera, belt
from tests.support.panels import panel, png
from tests.support.station import board_file, board_image, defective, running_station, stored
from tests.support.teaching import stained


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture
def running(tmp_path):
    with running_station(tmp_path) as running:
        yield running


def queued(running, serial, priority=1):
    calls = [("unknown", 100, 100)]
    return stored(running.station.store, "fail", calls, serial=serial, priority=priority).id


def names_on(running, board):
    labels = running.get(f"/api/boards/{board}")["labels"]
    return labels and [box["label"] for box in labels[0]["boxes"]]


def type_name(page, text):
    page.locator("#naming input").press_sequentially(text, delay=60)


def test_naming_by_keyboard_and_by_touch(browser, page, running):
    first, second, third = (queued(running, name, -n) for n, name in enumerate("ABC"))
    page.goto(f"{running.url}/label")
    shows(page, "A")
    press(page, "t")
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
        tablet.get_by_role("button", name="Name T").tap()
        tablet.locator("#naming").get_by_text("solder ball").tap()
        tablet.get_by_role("button", name="Confirm 1 defect").tap()
        expect(tablet.locator("#saved")).to_contain_text("Saved C as defective: solder ball.")
    assert [names_on(running, board) for board in (first, second, third)] == [["solder_ball"]] * 3


def test_z_takes_back_a_save_even_of_the_last_board(page, running):
    boards = [queued(running, "A", 2), queued(running, "B")]
    page.goto(f"{running.url}/label")
    shows(page, "A")
    press(page, "x")
    shows(page, "B")
    expect(page.locator("#saved")).to_contain_text("Saved A as good.")
    press(page, "Enter")
    expect(page.locator("#nothing")).to_be_visible()
    press(page, "z")
    shows(page, "B")
    page.get_by_role("button", name="Take that back").click()
    shows(page, "A")
    expect(page.locator("#box-count")).to_have_text("Defects · 1")
    expect(page.locator("#waiting")).to_have_text("2 waiting")
    tab = page.evaluate("sessionStorage.tab")
    assert [board["id"] for board in running.get("/api/queue", tab=tab)["boards"]] == boards


def test_a_scan_opens_its_board_and_changes_no_label(page, running):
    for priority, serial in enumerate(["SN-x1", "1234", "SN-X12f", "first"]):
        queued(running, serial, priority)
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


def test_the_gallery_names_clears_undoes_and_renames(page, running):
    boards = [queued(running, f"S{n}") for n in range(5)]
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


def test_settings_a_golden_board_and_an_activation_are_taken_back(page, running, tmp_path):
    products, undo = (
        running.station.products,
        page.locator("#toast").get_by_text("Undo", exact=True),
    )
    (tmp_path / "golden.jpg").write_bytes(board_file())
    running.send("PUT", "/api/products/relay", {"thresholds": {"spur": 0.3}})
    page.goto(f"{running.url}/products?product=relay")
    page.get_by_label("spur", exact=True).fill("0.9")
    for act, taken_back in [
        (
            page.get_by_role("button", name="Save").click,
            lambda: products.get("relay").thresholds == {"spur": 0.3},
        ),
        (
            lambda: page.locator("#golden-file").set_input_files(tmp_path / "golden.jpg"),
            lambda: not products.get("relay").golden,
        ),
        (
            page.get_by_role("button", name="Put on the line").click,
            lambda: products.active == "default",
        ),
    ]:
        act()
        expect(undo).to_be_visible()
        assert not taken_back()
        undo.click()
        expect(page.locator("#toast")).to_have_text("Undone.")
        assert taken_back()
    page.get_by_role("link", name="History").click()
    row = page.locator("#changes tr", has_text="spur 0.9").last
    row.get_by_role("button", name="Restore after").click()
    wait_for(lambda: page.wait_for_timeout(50) or products.get("relay").thresholds == {"spur": 0.9})


def test_a_new_station_leads_to_going_live(page, running):
    step = page.locator("#steps [aria-current]")
    page.goto(running.url)
    expect(step).to_contain_text("See a picture")
    board = running.inspect(defective())
    expect(step).to_contain_text("Teach good boards")
    running.send("PUT", "/api/products/default/golden", board_file())
    expect(step).to_contain_text("Run in shadow mode")
    page.get_by_role("button", name="Start shadow mode").click()
    expect(page.locator("#shadow")).to_be_visible()
    expect(step).to_contain_text("Qualify")
    running.label(board)
    running.send("POST", "/api/products/default/qualification")
    expect(step).to_contain_text("Go live")
    page.get_by_role("button", name="Go live").click()
    expect(page.locator("#first-steps")).to_be_hidden()


def test_a_panel_and_a_known_length_are_set_up_on_products(page, running, tmp_path):
    (tmp_path / "panel.png").write_bytes(png(panel()[0]))
    (tmp_path / "parts.csv").write_text("Ref,PosX,PosY\nR1,5,5\n")
    page.goto(f"{running.url}/products")
    page.get_by_text("Panel, views, changeover").click()
    page.get_by_role("button", name="Lay out the panel").click()
    page.locator("#panel-file").set_input_files(tmp_path / "panel.png")
    page.get_by_role("button", name="Fill the grid").click()
    expect(page.locator("#panel-view .mark")).to_have_count(6)
    for mark in page.locator("#panel-view .mark").all():
        box, number = (mark.locator(part).bounding_box() for part in (".line", "text"))
        assert 0 < number["y"] - box["y"] < box["height"] - number["height"]
    page.locator("#panel-view").focus()
    press(page, "PageDown Control+ArrowRight")
    page.get_by_role("button", name="Use this layout").click()
    expect(page.locator("#panel-problem")).to_have_text("positions 1 and 2 overlap")
    page.locator("#panel-view").focus()
    press(page, "Control+ArrowLeft")
    page.get_by_role("button", name="Use this layout").click()
    expect(page.locator("#panel-state")).to_have_text("Panel · 6 boards")

    page.locator("#golden-file").set_input_files(tmp_path / "panel.png")
    expect(page.locator("#view-state")).to_have_text("Golden board")
    page.locator("#parts-file").set_input_files(tmp_path / "parts.csv")
    expect(page.locator("#parts-state")).to_contain_text("1, unused until")
    page.get_by_role("button", name="Mark a known length").click()
    page.get_by_label("Length, mm").fill("28.8")
    page.get_by_role("button", name="Use this length").click()
    expect(page.locator("#length-view .part")).to_have_text("R1")
    assert running.get("/api/products/default/parts")["parts"][0]["xy"] == pytest.approx(
        [98, 338.8]
    )


def test_the_focus_figure_falls_with_blur(page, tmp_path):
    sharp = belt(board_image())
    with (
        StreamCamera(sharp) as camera,
        running_station(tmp_path, source={"kind": "stream", "url": camera.url}) as running,
    ):
        page.goto(f"{running.url}/products")
        page.get_by_text("Set the camera up").click()
        expect(page.locator("#live")).to_be_visible()
        expect(page.locator("#measures")).to_contain_text("Clipped")
        focus = running.get("/api/camera/measures")["focus"]
        camera.show(cv2.GaussianBlur(sharp, (0, 0), 2))
        wait_for(lambda: running.get("/api/camera/measures")["focus"] < 0.7 * focus, 30)
