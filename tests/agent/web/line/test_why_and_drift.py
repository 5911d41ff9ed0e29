"""On a taught station, in Chromium: why a board failed, and a drift alarm."""

import csv

import cv2
import numpy as np
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from boards.images import decode_image, encode_image
from rig.mosquitto import wait_for
from tests.support.mes import in_outbox, stopped_broker
from tests.support.station import board_file, board_image, running_station
from tests.support.teaching import GOOD, GOOD_SEEDS, STAIN_XY, stained


def middle_of(picture):
    """The colour that the browser drew at the middle of an element, as BGR."""
    shot = decode_image(picture.screenshot(), "screenshot")
    y, x = np.array(shot.shape[:2]) // 2
    return shot[y - 4 : y + 4, x - 4 : x + 4].mean(axis=(0, 1))


def test_a_call_is_shown_beside_a_good_board_with_its_reason_and_heat_map(page, taught_folder):
    with running_station(taught_folder, mqtt=stopped_broker()) as running:
        # Turned round, so that the good board shows the same place only if it is turned too.
        turned = cv2.rotate(decode_image(stained(), "stained"), cv2.ROTATE_180)
        board = running.inspect(encode_image(turned, ".png"), serial="SN-1")
        call = board["defects"][0]
        assert call["times_limit"] > 1 and "the good boards" in call["why"]
        assert board["anomaly_score"] > board["thresholds"]["unknown"]

        page.goto(running.url)
        figure = page.locator("#crops figure").first
        expect(figure).to_contain_text(call["why"])
        this, good = figure.locator("svg").first, figure.locator("svg").last
        x, y = STAIN_XY
        unstained = board_image(GOOD_SEEDS[0])[y - 2 : y + 2, x - 2 : x + 2].mean(axis=(0, 1))
        wait_for(lambda: np.abs(middle_of(good) - unstained).max() < 15, 30)
        assert np.abs(middle_of(this) - unstained).max() > 25
        page.get_by_role("button", name="Heat map").click()
        expect(page.locator("#heat-map")).to_have_attribute("aria-pressed", "true")
        wait_for(lambda: (colour := middle_of(this))[2] > colour[0] + 50, 30)

        page.goto(f"{running.url}/record?serial=SN-1")
        expect(page.locator(".comparison").first).to_contain_text(call["why"])
        (row,) = csv.DictReader(running.http.get("/api/boards.csv").text[1:].splitlines())
        (result,) = in_outbox(running, "result")
        assert float(row["anomaly_score"]) == result["anomaly_score"] == board["anomaly_score"]
        assert result["defects"][0]["why"] == call["why"]
        unjudged = running.inspect(b"no picture")
        assert running.http.get(f"/api/boards/{unjudged['id']}/heat-map").status_code == 404


def test_falling_light_is_named_and_charted_while_boards_still_pass(page, taught_folder):
    def inspect(share):
        dimmed = cv2.convertScaleAbs(decode_image(GOOD, "good"), alpha=share)
        return running.inspect(encode_image(dimmed, ".png"))["verdict"]

    with running_station(taught_folder) as running:
        page.goto(running.url)
        assert [inspect(1 - 0.025 * number) for number in range(11)] == ["pass"] * 11
        expect(page.locator(".alarm")).to_contain_text("Light is drifting")
        assert list(running.alarms()) == ["drift"]
        drift = {
            (sample.labels["product"], sample.labels["reading"]): sample.value
            for family in text_string_to_metric_families(running.http.get("/metrics").text)
            for sample in family.samples
            if sample.name == "fedaoi_drift"
        }
        assert drift["default", "light"] > 1 > drift["default", "focus"]

        page.goto(f"{running.url}/quality")
        expect(page.locator("#drift [data-reading]")).to_have_count(5)
        expect(page.locator("#drift .badge")).to_have_count(1)
        expect(page.locator("[data-reading=light]")).to_contain_text("Drifting")
        expect(page.locator("[data-reading=light] .series-0 circle")).to_have_count(11)
        page.locator("[data-reading=light] .series-0 circle").nth(3).click(force=True)
        readout = page.locator("[data-reading=light] [role=status]")
        expect(readout).to_have_text(page.locator(".chosen").text_content())

        for seed in [*GOOD_SEEDS] * 2:
            assert running.inspect(board_file(seed))["verdict"] == "pass"
        wait_for(lambda: not running.alarms(), 30)
