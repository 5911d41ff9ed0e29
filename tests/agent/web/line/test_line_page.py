"""The Line page, in Chromium."""

import socket
import time

from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.agent.web.helpers import MARKUP
from tests.support.camera import StreamCamera, belt
from tests.support.station import board_file, board_image, defective, running_station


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
