"""The Products page, in Chromium."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.agent.web.helpers import MARKUP, drag
from tests.support.browser import agree, new_page, press
from tests.support.camera import StreamCamera, belt
from tests.support.panels import panel, png
from tests.support.station import board_file, board_image, defective, running_station


def test_setting_up_a_product_and_finding_its_boards(page, running, tmp_path):
    (tmp_path / "golden.png").write_bytes(board_file(9, suffix=".png"))
    page.goto(f"{running.url}/products")
    expect(page.locator("#name")).to_have_text("default")
    page.get_by_placeholder("New product").fill(MARKUP + " #1?")
    page.get_by_role("button", name="Add").click()
    expect(page.locator("#name")).to_have_text(MARKUP + " #1?")
    page.locator("#golden-file").set_input_files(tmp_path / "golden.png")
    expect(page.locator("#view-state")).to_have_text("Golden board")
    page.get_by_role("button", name="Measure").click()
    drag(page, (100, 100), (164, 164))
    expect(page.get_by_label("Factor")).to_have_value("0.5")
    page.get_by_role("button", name="Measure").press("Enter")
    press(page, "Enter")
    expect(page.get_by_label("Factor")).to_have_value("1")
    press(page, "Home Control+Shift+ArrowRight Control+Shift+ArrowDown End")
    expect(page.locator("#scale-advice")).to_contain_text(re.compile("of 4. pixels suggests 0"))
    page.get_by_label("Factor").fill("1")
    page.get_by_role("button", name="Draw a zone").click()
    drag(page, (10, 10), (40, 30))
    page.get_by_label("short").fill("0.66")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("#1?")
    page.get_by_role("button", name="Put on the line").click()
    expect(page.locator("#on-line")).to_be_visible()
    product = running.station.products.get(MARKUP + " #1?")
    assert product.ignore == (pytest.approx((10, 10, 40, 30), abs=1),)

    board = running.inspect(defective(), serial="wanted")
    assert (board["golden"], board["thresholds"]["short"]) == (product.golden, 0.66)
    running.inspect(b"", serial="other")
    page.goto(f"{running.url}/label")
    expect(page.locator("#golden image")).to_be_visible()
    page.goto(f"{running.url}/quality")
    expect(page.locator("#figures")).to_contain_text("First-pass yield0.0%")
    expect(page.locator("#heat circle").first).to_be_visible()
    expect(page.locator("#pareto")).to_contain_text("100% cumulative")
    page.goto(f"{running.url}/boards")
    expect(page.locator("#results tbody tr")).to_have_count(2)
    page.get_by_label("Serial").fill("WANT")
    expect(page.locator("#results tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2
    page.get_by_role("button", name="wanted").click()
    expect(page.locator("#facts")).to_contain_text(product.golden)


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
    row = page.locator("#changes tr", has_text="spur: 0.9").last
    row.get_by_role("button", name="Restore").click()
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    expect(page.locator("#toast")).to_have_text("Restored.")
    assert products.get("relay").thresholds == {"spur": 0.9}


def test_two_people_edit_one_product_and_neither_loses_the_other_s_work(browser, page, running):
    def saved():
        product = running.station.products.get("default")
        return len(product.ignore), dict(product.thresholds)

    def save(tab, answer=None):
        tab.locator("#toast").evaluate("(toast) => toast.replaceChildren()")
        tab.get_by_role("button", name="Save").click()
        if answer:
            tab.locator("#question").get_by_role("button", name=answer).press("Enter")
        expect(tab.locator("#toast")).to_contain_text("aved")

    running.send("PUT", "/api/products/default/golden", board_file())
    with new_page(browser, 820, 1180, has_touch=True) as other:
        for tab in (page, other):
            tab.goto(f"{running.url}/products")
            expect(tab.locator("#view-state")).to_have_text("Golden board")
        other.get_by_label("spur", exact=True).fill("0.6")
        page.locator("#view").focus()
        press(page, "Enter")
        save(page)
        expect(other.locator("#outdated")).to_be_visible()
        save(other)
        assert saved() == (1, {"spur": 0.6})
        expect(other.locator("#zone-count")).to_have_text("Ignore zones · 1")
        expect(page.get_by_label("spur", exact=True)).to_have_value("0.6")

        other.get_by_label("short").fill("0.7")
        page.get_by_label("short").fill("0.8")
        save(page)
        save(other, "Cancel")
        expect(other.locator("#toast")).to_contain_text("just changed the threshold of short")
        assert saved() == (1, {"spur": 0.6, "short": 0.8})
        save(other, "Replace")
        assert saved() == (1, {"spur": 0.6, "short": 0.7})

        running.send("PUT", "/api/products/relay", {})
        other.goto(f"{running.url}/products?product=relay")
        other.get_by_label("short").fill("0.7")

        # What changes while a question is open is not dropped unseen.
        page.goto(other.url)
        page.get_by_role("button", name="Remove", exact=True).click()
        running.send("PUT", "/api/products/relay", {"scale": 0.9})
        agree(page)
        expect(page.locator("#toast")).to_contain_text("relay has changed meanwhile")
        expect(page.get_by_label("Factor")).to_have_value("0.9")
        page.get_by_role("button", name="Remove", exact=True).click()
        agree(page)
        expect(page.locator("#toast")).to_have_text("Removed relay.")
        other.get_by_role("button", name="Save").tap()
        expect(other.locator("#toast")).to_have_text("no product is called relay")


def test_a_discarded_change_leaves_no_figures_that_seem_to_be_the_line_s(page, running):
    board = running.inspect(defective())
    running.label(board, [{key: board["defects"][0][key] for key in ("label", "xyxy")}])
    running.pass_everything()
    page.goto(f"{running.url}/products")
    expect(page.locator("#proof-title")).to_have_text("A change is held")
    page.get_by_role("button", name="Discard the change").press("Enter")
    agree(page)
    expect(page.locator("#proof-summary")).to_have_text(re.compile("^The change .* is gone.$"))
    expect(page.locator("#proof")).to_be_focused()


def test_an_import_shows_its_progress_and_its_result(page, running):
    def choose(content):
        file = {"name": "relay.fedaoi-product", "mimeType": "application/zip", "buffer": content}
        page.locator("#import-file").set_input_files(file)

    running.send("PUT", "/api/products/relay", {})
    running.send("POST", "/api/products/relay/views", {"view": "bottom"})
    exported, state = running.http.get("/api/products/relay/file").content, "#import-state"
    page.goto(f"{running.url}/products")
    expect(page.locator("#name")).to_have_text("default")
    with running.station.products.editing:  # the station takes its time
        choose(exported)
        expect(page.locator(state)).to_contain_text(re.compile("(Sending|Checking) relay"))
        expect(page.get_by_role("progressbar")).to_be_visible()
    agree(page)
    expect(page.locator(state)).to_have_text(
        "Imported relay, with 2 views and 0 good boards. It is not on the line yet."
    )
    expect(page.locator("#name")).to_have_text("relay")
    choose(exported[:100])
    expect(page.locator(state)).to_contain_text("was not imported. this is no product file")
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_a_panel_and_a_known_length_are_set_up_on_products(page, running, tmp_path):
    (tmp_path / "panel.png").write_bytes(png(panel()[0]))
    (tmp_path / "parts.csv").write_text("Ref,PosX,PosY\nR1,5,5\n")
    page.goto(f"{running.url}/products")
    page.get_by_text("Panel, views, changeover").click()
    for cancel in (page.locator("#panel-cancel").click, lambda: press(page, "Escape")):
        page.get_by_role("button", name="Lay out the panel").click()
        expect(page.get_by_role("button", name="Fill the grid")).to_be_disabled()
        page.locator("#panel-file").set_input_files(tmp_path / "panel.png")
        expect(page.locator("#panel-view image")).to_be_visible()
        cancel()
        expect(page.locator("#panel")).to_be_hidden()
        assert running.station.products.get("default").panel is None

    page.get_by_role("button", name="Lay out the panel").press("Enter")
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
    (tmp_path / "bottom.csv").write_text("Ref,PosX,PosY,Side\nC9,-4,5,bottom")
    page.locator("#parts-side").select_option("bottom")
    page.locator("#parts-negated").select_option("X negated")
    with page.expect_response("**/parts?*") as upload:
        page.locator("#parts-file").set_input_files(tmp_path / "bottom.csv")
    assert upload.value.ok
    assert running.get("/api/products/default/parts")["parts"][0]["x_mm"] == 4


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
