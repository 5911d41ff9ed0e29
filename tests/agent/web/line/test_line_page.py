"""The Line page, in Chromium."""

import re
import socket
import time

from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.agent.web.helpers import MARKUP, THREE_CALLS
from tests.support.browser import agree, middle, new_page, press, scan, settled, touch
from tests.support.camera import StreamCamera, belt
from tests.support.station import (
    board_file,
    board_image,
    defective,
    record,
    running_station,
    stored,
)

NOTE_EACH_MOVE = """new MutationObserver(() => (window.moved = Date.now() / 1000))
    .observe(document.getElementById("alerts"), { childList: true })"""
CATCH_LONG_TIMERS = """() => {
    const usual = setTimeout;
    setTimeout = (job, ms) => (ms < 10000 ? usual(job, ms) : (window.longTimer = job) && 0);
}"""
KEEP_THE_LIST_STILL = """{
    const usual = setTimeout;
    setTimeout = (job, ms) => (ms === 2000 ? 0 : usual(job, ms));
}"""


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


def test_a_new_station_leads_to_going_live_with_the_product_that_is_set_up(page, running):
    step, advice = page.locator("#steps [aria-current]"), page.locator("#next-step")
    page.goto(running.url)
    expect(step).to_contain_text("See a picture")
    page.get_by_role("button", name="Start shadow mode").click()
    agree(page)
    expect(page.locator("#shadow")).to_be_visible()
    running.inspect(defective())
    page.get_by_role("button", name="Go live").click()
    agree(page)
    expect(step).to_contain_text("Teach good boards")
    running.send("PUT", "/api/products/relay", {})
    running.send("PUT", "/api/products/relay/golden", board_file())
    expect(advice).to_have_text("Choose relay as the product above.")
    running.send("PUT", "/api/products/rack", {})
    page.get_by_label("Product").focus()
    expect(page.locator("#product option")).to_have_count(3)
    scan(page, "re", 150)  # typed by hand, which asks once, and not about rack
    page.wait_for_timeout(300)  # an Enter any sooner is a scanner's second one
    assert agree(page) == "Inspect the next boards as relay?"
    expect(step).to_contain_text("Run in shadow mode")  # only the other product has
    page.get_by_role("button", name="Start shadow mode").click()
    agree(page)
    expect(step).to_contain_text("Qualify")
    running.label(running.inspect(defective()))
    running.send("POST", "/api/products/relay/qualification")
    expect(step).to_contain_text("Go live")
    page.get_by_role("button", name="Go live").click()
    agree(page)
    expect(page.locator("#first-steps")).to_be_hidden()


def announce(running, serial, verdict="fail", calls=THREE_CALLS, **fields):
    """A board comes down the line, without the cost of inspecting it."""
    board = stored(running.station.store, verdict, calls, serial=serial, **fields)
    running.station.screen.publish(board)
    return board


def test_the_screen_tells_the_whole_truth_about_one_board(browser, running):
    for serial in "ABCD":
        announce(running, serial)
    with new_page(browser, 820, 1180, has_touch=True) as page:
        page.goto(running.url)
        verdict, picture = page.locator("#verdict"), page.locator("#picture image")
        alerts, seen = page.locator(".alert"), page.get_by_role("button", name="Seen")

        # The second half of a double tap lands on the alert that has moved up.
        expect(alerts).to_have_count(4)
        settled(page)
        page.evaluate(NOTE_EACH_MOVE)
        touch(page, spot := middle(seen.first))
        expect(alerts).to_have_count(3)
        touch(page, spot, at=page.evaluate("moved") + 0.1)
        settled(page)
        assert [one["serial"] for one in running.get("/api/alerts")["alerts"]] == list("CBA")

        page.evaluate(CATCH_LONG_TIMERS)
        alerts.filter(has_text="· A").get_by_role("button").first.tap()
        good = announce(running, "GOOD", "pass", [])
        expect(page.locator("#unpin")).to_contain_text("Pass")
        expect(verdict).to_contain_text(re.compile("FailA.*Earlier board"))
        expect(picture).to_have_attribute("href", re.compile("/boards/1/"))
        page.evaluate("longTimer()")
        expect(verdict).to_contain_text("PassGOOD")
        expect(picture).to_have_attribute("href", re.compile(f"/boards/{good.id}/"))

        held = []
        page.route("**/image?*", lambda request: held.append(request))
        announce(running, "MANY", calls=[("spur", 40 * n, 30 * n) for n in range(10)])
        expect(verdict).to_contain_text("MANY")
        assert not picture.count()  # and not the board before, while this one's loads
        page.unroute("**/image?*")
        page.get_by_role("button", name="Show all 10 defects").tap()
        expect(page.locator("#crops figure")).to_have_count(10)

        page.reload()
        cause = "the picture is blurred, " * 9 + "so clean the lens"
        announce(running, "BLURRED", "error", [], reason=cause)
        for width, height in [(1920, 1080), (768, 1024)]:
            page.set_viewport_size({"width": width, "height": height})
            assert page.locator("nav").bounding_box()["height"] < 60  # in one row
            for text in (verdict.get_by_text(cause), alerts.get_by_text(cause)):
                assert text.evaluate(
                    "(node) => node.scrollWidth <= node.clientWidth"
                    " && node.scrollHeight <= node.clientHeight"
                )

        page.get_by_label("Your name").fill("Zoë")
        settled(page)
        seen.first.focus()
        page.keyboard.press("Enter")
        expect(alerts.first.get_by_role("button").first).to_be_focused()
        assert running.get("/api/boards/7")["acknowledged"]["name"] == "Zoë"


def test_a_waiting_alert_takes_the_place_and_the_focus_of_the_last_listed_one(page, running):
    announce(running, "FIRST")
    page.add_init_script(KEEP_THE_LIST_STILL)
    page.goto(running.url)
    alert = page.locator(".alert")
    expect(alert).to_contain_text("FIRST")
    announce(running, "SECOND")
    expect(page.locator("#verdict")).to_contain_text("SECOND")
    expect(page.locator("#alert-count")).to_contain_text("2")
    expect(alert).to_contain_text("FIRST")
    settled(page)
    alert.get_by_role("button", name="Seen").press("Enter")
    expect(alert).to_contain_text("SECOND")
    expect(alert.get_by_role("button").first).to_be_focused()


def test_a_second_repeating_defect_is_not_acknowledged_with_the_first(page, running):
    def repeat(x):
        for _ in range(3):
            running.station.pipeline.trends.add([record("fail", [("short", x, 50)])])

    page.goto(running.url)
    repeat(100)
    page.locator(".alarm").get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".alarm")).to_contain_text("acknowledged by")
    repeat(300)
    expect(page.locator(".alarm")).to_contain_text("x 310")
    expect(page.locator(".alarm").get_by_role("button", name="Acknowledge")).to_be_visible()


def test_two_people_switch_the_lot_and_an_undo_spares_the_later_switch(browser, page, running):
    with new_page(browser, 820, 1180, has_touch=True) as tablet:
        for tab in (page, tablet):
            tab.goto(running.url)
            expect(tab.get_by_label("Product")).to_have_value("default")
        page.get_by_label("Product").focus()
        press(page, "Tab L 1 Enter")
        expect(tablet.locator("#lot")).to_have_value("L1")
        tablet.locator("#lot").tap()
        press(tablet, "L 2")
        tablet.locator("#verdict").tap()
        expect(page.locator("#lot")).to_have_value("L2")
        settled(page)
        page.get_by_role("button", name="Undo").press("Enter")
        expect(page.locator("#toast")).to_contain_text('changed since, to "L2"')
        tablet.get_by_role("button", name="Undo").tap()
        expect(page.locator("#lot")).to_have_value("L1")
