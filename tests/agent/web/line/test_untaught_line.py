"""What a station does for a product that has no good boards."""

import cv2
import pytest
from playwright.sync_api import expect

from agent.inspection.usual_pictures import FIRST_RUN, UsualPictures
from boards.images import encode_image, rescale
from fileio.errors import NewerFormatError
from rig.mosquitto import wait_for
from tests.support.boards import board
from tests.support.browser import agree, chromium, new_page
from tests.support.station import running_station

SMALL = encode_image(rescale(board()[0], 0.55))


def board_file(seed=0, defects=0):
    return encode_image(board(seed, defects)[0])


def machine():
    """An empty place with fixtures in it, which is neither blank nor an even texture."""
    image = board()[0].copy()
    image[:] = (30, 110, 40)
    cv2.rectangle(image, (40, 50), (200, 130), (150, 150, 150), cv2.FILLED)
    cv2.circle(image, (360, 250), 70, (20, 20, 20), cv2.FILLED)
    cv2.line(image, (0, 430), (640, 170), (140, 140, 140), 9)
    return encode_image(image)


def run_in(running):
    for seed in range(FIRST_RUN):
        assert running.inspect(board_file(seed))["verdict"] != "error"


def test_a_picture_that_shows_less_than_usual_is_an_error_even_after_a_restart(tmp_path):
    with running_station(tmp_path) as running:
        running.send("PUT", "/api/products/other", {})
        for data in (machine(), SMALL):
            assert running.inspect(data, product="other")["verdict"] != "error"
        run_in(running)
        for _ in range(2 * FIRST_RUN):  # a lasting fault must not become the usual
            assert "of the usual detail" in running.inspect(machine())["reason"]
        wait_for((tmp_path / "state" / "usual_pictures.json").exists)
    with running_station(tmp_path) as running:
        result = running.inspect(SMALL)
        assert result["verdict"] == "error" and "352x264 against 640x480" in result["reason"]
        assert running.inspect(board_file(defects=6))["verdict"] == "fail"
        running.send("PUT", "/api/products/default", {"scale": 0.9})
        assert running.inspect(SMALL)["verdict"] != "error"


def test_limits_that_a_newer_release_saved_are_not_taken_for_damage(tmp_path):
    (tmp_path / "usual_pictures.json").write_text('{"format_version": 2}')
    with pytest.raises(NewerFormatError, match="a newer fedaoi wrote this"):
        UsualPictures(tmp_path)


def test_line_says_what_a_pass_rests_on_and_lets_a_new_set_up_be_learnt(tmp_path):
    with running_station(tmp_path) as running, chromium() as browser, new_page(browser) as page:
        page.goto(running.url)
        verdict, relearn = page.locator("#verdict"), page.locator("#relearn")
        running.pass_everything()
        run_in(running)
        expect(verdict).to_contain_text("Starter model only")
        expect(relearn).to_be_hidden()

        running.inspect(SMALL)
        expect(verdict).to_contain_text("Not inspected")
        relearn.click()
        agree(page)
        expect(relearn).to_be_hidden()
        assert running.inspect(SMALL)["verdict"] != "error"

        running.send("PUT", "/api/products/default/golden", board_file())
        assert running.inspect(board_file(), serial="COMPARED")["verdict"] == "pass"
        expect(verdict).to_contain_text("COMPARED")
        expect(verdict).not_to_contain_text("Starter")
