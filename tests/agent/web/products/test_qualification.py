"""Qualifying a product at a real station, through its routes and on Products."""

import pytest
from playwright.sync_api import expect

from models.evaluation.bounds import Rate
from rig.mosquitto import wait_for
from tests.support.browser import chromium, new_page
from tests.support.federation import nudged_starter
from tests.support.station import board_file, defective, running_station
from tests.support.teaching import GOOD, STAIN_XY, add_good, proof, stained

ROUTE = "/api/products/default/qualification"
SHORT = {"label": "short", "xyxy": [10, 10, 40, 40]}


@pytest.fixture
def station(tmp_path):
    with running_station(tmp_path) as running:
        yield running


def label_boards(station):
    """One of three good boards is rejected, and one of two defective boards escapes."""
    for number, picture in enumerate((board_file(1), board_file(2), defective(3))):
        board = station.inspect(picture, serial=f"<i>SN</i>{number}", lot=f"L{number % 2}")
        station.label(board).raise_for_status()
    for picture in (board_file(4), defective(5)):
        station.label(station.inspect(picture), [SHORT]).raise_for_status()


def qualified(station):
    assert station.http.post(ROUTE).status_code == 202
    assert station.http.post(ROUTE).status_code == 409
    wait_for(lambda: not station.get(ROUTE)["running"], 120)
    status = station.get(ROUTE)
    assert status["problem"] == ""
    return status["outcome"]


def counts(outcome):
    return [outcome[key] for key in ("good", "false_rejects", "defective", "escapes")]


def test_the_products_own_recipe_runs_on_its_own_boards_but_for_those_that_taught_it(taught_folder):
    with running_station(taught_folder) as station:
        assert "no labelled board" in station.http.post(ROUTE).json()["detail"]
        assert station.http.get(f"{ROUTE}/report").status_code == 404
        taught = station.inspect(GOOD, serial="SN-1")
        station.label(taught).raise_for_status()
        station.label(station.inspect(stained(0))).raise_for_status()
        station.label(station.inspect(stained(1)), [SHORT]).raise_for_status()
        station.http.put("/api/products/other", json={}).raise_for_status()
        station.label(station.inspect(board_file(6), product="other")).raise_for_status()
        outcome = qualified(station)
        assert (counts(outcome), outcome["reference"]) == ([1, 1, 1, 0], taught["reference"])
        assert "good-100.jpg" in station.http.get(f"{ROUTE}/report").text
        assert outcome["left_out"] == [{"image": "board 1, SN-1", "why": "reference"}]
        x, y = STAIN_XY
        zone = {"ignore": [[x - 50, y - 50, x + 50, y + 50]]}
        station.http.put("/api/products/default", json=zone).raise_for_status()
        held = proof(station, "held")["last"]
        assert not station.get(ROUTE)["outcome"]["outdated"]
        station.send("POST", "/api/products/default/proof/approve", proof=held["id"])
        assert (outcome["outdated"], station.get(ROUTE)["outcome"]["outdated"]) == (False, True)
    with running_station(taught_folder) as station:
        assert counts(station.get(ROUTE)["outcome"]) == [1, 1, 1, 0]
        assert counts(qualified(station)) == [1, 0, 1, 1]


def test_a_product_that_waits_to_be_taught_is_not_qualified_without_its_reference(tmp_path):
    with running_station(tmp_path, inspection={"backbone": tmp_path / "none"}) as station:
        station.label(station.inspect(board_file(1))).raise_for_status()
        add_good(station, GOOD).raise_for_status()
        assert "not taught" in station.http.post(ROUTE).json()["detail"]


def test_a_run_can_be_stopped_and_a_claim_must_be_a_share(station):
    label_boards(station)
    assert station.http.post(ROUTE, json={"max_escapes": 5}).status_code == 422
    station.http.post(ROUTE).raise_for_status()
    station.http.delete(ROUTE).raise_for_status()
    status = station.get(ROUTE)
    assert (status["running"], status["problem"], status["outcome"]) == (False, "", None)


def test_products_shows_the_outcome_and_opens_the_report(station):
    station.http.put("/api/products/default/golden", content=board_file(9)).raise_for_status()
    label_boards(station)
    with chromium() as browser, new_page(browser) as page:
        page.goto(f"{station.url}/products")
        card = page.locator("#qualification")
        expect(card).to_contain_text("overstates false rejects")
        expect(page.locator("#qualified")).to_have_text("Not qualified")
        card.get_by_label("escapes at most").fill("5")
        card.get_by_label("Revision").fill("<b>C")
        card.get_by_role("button", name="Qualify").click()
        expect(card.get_by_role("row", name="False rejects")).to_have_text(
            "False rejects1 of 386.5%", timeout=120_000
        )
        expect(card).to_contain_text("It needs 91 more defective boards")
        expect(page.locator("#qualified")).to_have_text("Claim not shown")
        with page.context.expect_page() as opened:
            card.get_by_role("link", name="Open the report").click()
        report = opened.value
        expect(report.locator("figcaption b")).to_contain_text(["board 4", "board 3, <i>SN</i>"])
        expect(report.locator(".headline")).to_have_css("display", "flex")
        assert report.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        about = ["default", "<b>C", "L0, L1", "line-1", "Not given", "local user"]
        assert report.locator(".record td").all_inner_texts()[:6] == about
        station.send("PUT", "/api/products/default", {"thresholds": {"short": 0.4}})
        expect(page.locator("#qualified")).to_have_text("Qualification out of date")


def test_unreviewed_passes_raise_the_escape_bound_and_trained_on_boards_are_left_out(tmp_path):
    with running_station(tmp_path, labelling={"sample_passes": 1}) as station:
        station.label(station.inspect(defective(1)), [SHORT]).raise_for_status()
        station.station.learning_port.switch_model(nudged_starter(tmp_path / "trained", 1e-6))
        for seed in (2, 3):
            station.label(station.inspect(defective(seed)), [SHORT]).raise_for_status()
        passes = [station.inspect(board_file(1)) for _ in range(4)]
        assert {board["verdict"] for board in passes} == {"pass"}
        for board in passes[:2]:
            station.label(board).raise_for_status()
        outcome = qualified(station)
    assert [one["why"] for one in outcome["left_out"]] == ["training", "duplicate"]
    # Two clean samples leave it possible that both other passes are defective.
    assert (outcome["defective"], outcome["escapes"]) == (2, 0)
    assert outcome["escape_bound"] == Rate(2, 4).upper_bound
    assert any("Up to 2 defective boards" in caveat for caveat in outcome["caveats"])
