import socket
import time

import pytest
from playwright.sync_api import expect

from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.support.browser import chromium, new_page, press, shows
from tests.support.camera import StreamCamera, belt
from tests.support.station import (
    board_file,
    board_image,
    defective,
    running_station,
    stored,
)

MARKUP = '<img src=x onerror="document.title=1">'
THREE_CALLS = [("spur", 100, 100), ("short", 300, 200), ("spur", 400, 60)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page


@pytest.fixture
def running(tmp_path):
    with running_station(tmp_path) as running:
        yield running


def queued(running, serial, calls=THREE_CALLS, priority=1):
    return stored(running.station.store, "fail", calls, serial=serial, priority=priority).id


def label_of(running, board_id):
    return running.get(f"/api/boards/{board_id}")["labels"][0]


def boxes_of(running, board_id, kind="boxes"):
    return [(box["label"], box["xyxy"]) for box in label_of(running, board_id)[kind]]


def on_screen(page, x, y):
    """Where the browser drew an image pixel: measured on the image, not by the page's own maths."""
    drawn = page.locator("#view image").bounding_box()
    return drawn["x"] + x * drawn["width"] / 480, drawn["y"] + y * drawn["height"] / 360


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def test_an_alert_arrives_and_is_acknowledged(page, running):
    page.goto(running.url)
    expect(page.locator("#verdict")).to_contain_text("Ready")
    page.evaluate("OscillatorNode.prototype.stop = () => (document.body.dataset.beeped = 1), 0")
    page.get_by_role("button", name="Sound off").click()
    expect(page.locator("#sound")).to_have_text("Sound on")
    board = running.inspect(defective(), serial=MARKUP)
    expect(page.locator("body")).to_have_attribute("data-beeped", "1")
    expect(page.locator("#verdict")).to_contain_text("Fail")
    expect(page.locator(".alert")).to_contain_text(MARKUP)
    expect(page.locator("#picture .mark")).to_have_count(len(board["defects"]))
    expect(page.locator("#crops figure").first).to_be_visible()

    running.pass_everything()
    running.inspect(board_file())
    expect(page.locator("#verdict")).to_contain_text("Pass")
    page.locator(".alert").get_by_role("button", name="Seen").click()
    expect(page.locator(".alert")).to_have_count(0)
    assert running.get(f"/api/boards/{board['id']}")["acknowledged"]["name"] == "local user"


def test_a_lost_connection_is_obvious_and_the_page_catches_up(page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        web = {"port": free.getsockname()[1]}
    with running_station(tmp_path, web=web) as running:
        page.goto(running.url)
        expect(page.locator("#verdict")).to_contain_text("Ready")
    expect(page.locator("#offline")).to_be_visible()
    with running_station(tmp_path) as elsewhere:
        elsewhere.inspect(defective(), serial="missed")
    with running_station(tmp_path, web=web):
        expect(page.locator(".alert")).to_contain_text("missed")
        expect(page.locator("#offline")).to_be_hidden()


def test_a_dead_camera_leaves_the_screen(page, tmp_path):
    with (
        StreamCamera(belt(board_image())) as camera,
        running_station(tmp_path, source={"kind": "stream", "url": camera.url}) as running,
    ):
        page.goto(running.url)
        expect(page.locator("#live")).to_be_visible()
        wait_for(running.boards)
        camera.stalled = True
        expect(page.locator("#alarms")).to_contain_text("No picture")
        expect(page.locator("#live")).to_be_hidden()
        camera.stalled = False
        expect(page.locator("#live")).to_be_visible()
        expect(page.locator(".alarm")).to_have_count(0)
        time.sleep(0.6)
        assert len(running.boards()) == 1  # the board that lay there throughout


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


def test_two_people_on_one_board(browser, page, running):
    first, _ = queued(running, "A", priority=2), queued(running, "B")
    with page.expect_response("**/viewer"):
        page.goto(f"{running.url}/label")
    shows(page, "A")
    with new_page(browser) as other:
        other.goto(f"{running.url}/label")
        shows(other, "B")
        other.goto(f"{running.url}/label?board={first}")
        expect(other.locator("#company")).to_contain_text("open too")
        other.get_by_label("Your name").fill(MARKUP)
        press(other, "Enter x")
        shows(other, "B")
    press(page, "Enter")
    expect(page.locator("#conflict")).to_contain_text(f"{MARKUP} has just labelled")
    assert boxes_of(running, first) == []
    page.get_by_role("button", name="Replace with mine").click()
    wait_for(lambda: len(boxes_of(running, first)) == 3)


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


def test_sign_in(page, tmp_path):
    accounts = Accounts(tmp_path / "state")
    accounts.add_person("day-operator", Role.OPERATOR, "first password")
    accounts.add_person("day-technician", Role.TECHNICIAN, "second password")

    def sign_in(name, password):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()

    with running_station(tmp_path, web={"port": 0, "sign_in": True}) as running:
        board = queued(running, "A")
        page.goto(running.url)
        sign_in("day-operator", "wrong password")
        expect(page.locator("#problem")).to_contain_text("wrong")
        sign_in("day-operator", "first password")
        expect(page.locator(".alert")).to_have_count(1)
        expect(page.get_by_role("link", name="Label")).to_have_count(0)
        label = {"base_revision": 0, "boxes": []}
        assert page.request.put(f"{running.url}/api/boards/{board}/label", data=label).status == 403
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in*")

        page.goto(f"{running.url}/label")
        sign_in("day-technician", "second password")
        shows(page, "A")
        press(page, "Enter")
        expect(page.locator("#nothing")).to_be_visible()
        assert running.station.store.labels.history(board)[0].author == "day-technician"
