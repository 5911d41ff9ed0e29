"""From gathered false calls to a held change, on Products."""

from playwright.sync_api import expect

from rig.mosquitto import wait_for
from tests.support.browser import agree, press
from tests.support.station import running_station
from tests.support.teaching import STAIN, proof, stained


def test_teaching_a_marking_that_would_hide_a_known_fault_is_held(page, taught_folder):
    with running_station(taught_folder) as running:
        running.label(
            running.inspect(stained(0), serial="<b>WRONG</b>"), [STAIN]
        ).raise_for_status()
        for number in (1, 2, 3):
            running.label(running.inspect(stained(number))).raise_for_status()
        wait_for(lambda: "on 3 boards" in running.alarms().get("false calls", ""))
        page.goto(f"{running.url}/products")
        offer, card = page.locator("#false-calls"), page.locator("#proof")
        expect(offer.locator("figure")).to_have_count(3)
        offer.get_by_role("button", name="Add these 3 as good").click()
        expect(offer).to_be_hidden()

        expect(card).to_contain_text("A change is held", timeout=180_000)
        expect(page.locator("#toast")).to_contain_text("is held, and is not on the line")
        expect(card.locator("figcaption")).to_have_text(["<b>WRONG</b>"])
        assert running.inspect(stained(0))["verdict"] == "fail"
        card.get_by_role("button", name="Put it on the line anyway").click()
        agree(page)
        expect(card).to_contain_text("0 of 1 faulty board caught")
        assert running.inspect(stained(0))["verdict"] == "pass"

        length = {"start": [0, 0], "end": [100, 0], "length_mm": 10, "origin": [0, 360]}
        running.send("PUT", "/api/products/default/geometry", length)
        running.send("PUT", "/api/products/default/parts", b"Designator,X,Y\nU1,30,20\nC1,33,20\n")
        expect(page.locator("#critical-part")).to_be_visible()
        page.get_by_role("button", name="Draw a critical zone").press("Enter")
        press(page, "Enter Control+ArrowLeft")
        page.get_by_label("critical part").fill("U1")
        page.get_by_role("button", name="Mark as critical").click()
        expect(page.locator("#zone-count")).to_have_text("Ignore zones · 0, critical · 2")
        assert proof(running)["last"]["outcome"] == "passed"
        assert running.station.products.live("default").critical[1].xyxy == (270, 130, 330, 190)
