"""What a member sees of its gains and its privacy, in Chromium."""

from playwright.sync_api import expect

from agent.run import running_agent
from export.folder import export_folder
from models.networks.starting_point import open_start
from rig.deployment import Deployment
from rig.mosquitto import free_port
from tests.agent.learning.web.test_model_page import FIRST, offer
from tests.support.browser import chromium, new_page
from tests.support.federation import synthetic_samples
from tests.support.station import station_config


def test_the_page_shows_what_the_fleet_taught_and_what_is_spent(tmp_path):
    start = open_start(FIRST.path).with_classes(["short"])
    facts = {"architecture": start.architecture, "scale": 1, "thresholds": {}}
    first = export_folder(start.weights, tmp_path / "first", classes=start.classes, **facts)
    privacy = {"members_dir": tmp_path / "sites", "require_secure_aggregation": True, "epsilon": 8}
    learning = Deployment(tmp_path, free_port()).enrol("north") | {
        "enabled": True,
        "hold_out": {"share": 0.5},
        "privacy": privacy,
    }
    config = station_config(tmp_path, name="north", model=first.path, learning=learning)
    with running_agent(config) as agent, chromium() as browser, new_page(browser) as page:
        for sample in synthetic_samples(tmp_path / "boards", 12):
            agent.station.store.labels.import_sample(sample, "a script")
        offer(agent, 1, needs_approval=False)
        page.goto(f"{agent.url}/model")
        rows = page.locator("#gains tr")
        taught = rows.filter(has_text="Taught by the fleet")
        expect(taught.first).to_contain_text("0.00", timeout=60_000)
        expect(taught.filter(has_text="short")).to_have_count(0)
        expect(page.locator("#privacy")).to_contain_text("sum over at least 3 sites")
        expect(page.locator("#privacy")).to_contain_text("ε 0 of 8")
