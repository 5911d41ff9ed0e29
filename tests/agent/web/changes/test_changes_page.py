"""The Changes page, in Chromium."""

from playwright.sync_api import expect

from tests.agent.web.helpers import MARKUP
from tests.support.station import running_station
from tests.support.teaching import GOOD, stained

PRODUCT = "/api/products/default"
ZONE = [10, 10, 40, 40]


def test_one_change_is_taken_back_as_announced_and_the_line_goes_on(page, taught_folder):
    no_weights = {"threads": 1, "backbone": taught_folder / "nowhere"}
    with running_station(taught_folder, inspection=no_weights) as running:
        products, dialog = running.station.products, page.get_by_role("dialog")
        page.goto(f"{running.url}/products")
        page.get_by_label("Your name").fill(MARKUP)
        page.get_by_label("spur", exact=True).fill("0.9")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("Saved default.")
        later = {"thresholds": {"spur": 0.9, "short": 0.7}, "ignore": [ZONE]}
        running.send("PUT", PRODUCT, later)
        reference = products.get("default").reference

        page.get_by_role("link", name="History").click()
        row = page.locator("#changes tr", has_text="spur: 0.9").last
        expect(row).to_contain_text(f"{MARKUP}default, version")
        expect(row).to_contain_text("Threshold of spur: the model's")
        row.get_by_role("button", name="Restore").click()
        expect(dialog).to_contain_text("Ignore zones: none")
        running.send("PUT", PRODUCT, later | {"false_rejects": 0.02})
        dialog.get_by_role("button", name="Restore").click()
        expect(dialog).to_contain_text("changed since this was shown")
        expect(dialog).to_contain_text("Expected false rejects: the default")
        page.keyboard.press("Escape")

        expect(page.locator("#changes")).to_contain_text("2%")
        take_back = row.get_by_role("button", name="Take back")
        take_back.click(trial=True)
        take_back.press("Enter")
        expect(dialog.locator("tbody")).to_have_text(
            "defaultThreshold of spur: 0.9Threshold of spur: the model's"
        )
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text("Taken back.")
        expect(take_back).to_be_focused()
        now = products.get("default")
        assert (now.thresholds, now.ignore, now.false_rejects, now.reference) == (
            {"short": 0.7},
            (tuple(ZONE),),
            0.02,
            reference,
        )
        assert running.inspect(stained())["verdict"] == "fail"

        page.locator("#changes tr", has_text="Needs good boards").get_by_text("Take back").click()
        expect(dialog).to_contain_text("A later change altered the good boards again")
        expect(dialog.get_by_role("button")).to_have_text("Cancel")

        page.goto(f"{running.url}/products")
        running.send("PUT", PRODUCT, {"scale": 0.9})
        expect(page.locator("#teaching-state")).to_contain_text("stays in use")
        running.label(running.inspect(GOOD), [{"label": "spur", "xyxy": ZONE}])
        expect(page.locator("#teaching-state")).to_contain_text("Its boards are not inspected")
        assert running.inspect(stained())["verdict"] == "error"
