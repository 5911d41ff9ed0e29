"""The model page of a real station, in Chromium."""

import httpx
import pytest
from playwright.sync_api import expect

from agent.learning.job_runner import JobRunner, entry_for
from agent.learning.jobs import Progress
from agent.run import running_agent
from federation.gate import Finding
from models.folder import STARTER, ModelFolder
from service.accounts import Accounts, Role
from tests.support.browser import chromium, new_page
from tests.support.federation import starter_with
from tests.support.station import station_config

FIRST = ModelFolder.open(STARTER)


def offer(agent, number, needs_approval):
    """A release as it stands once the station has checked it."""
    slots = agent.learning._slots
    weights = {name: w * number if w.ndim else w for name, w in FIRST.load_weights().items()}
    folder = starter_with(slots.new_folder(), weights)
    finding = Finding("pass", "<b>better</b> on 40 defects")
    entry = entry_for(folder.path, f"release {number}", finding, needs_approval)
    slots.offer(entry, instead_of=slots.live.manifest.id)
    return entry.id


def on_the_line(agent):
    return agent.station.status()["model"]


def test_approving_pinning_and_rolling_back_change_what_inspects(tmp_path, monkeypatch):
    config = station_config(tmp_path, learning={"enabled": True})
    with running_agent(config) as agent, chromium() as browser, new_page(browser) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(agent.url)
        page.get_by_role("link", name="Model").click()
        live = page.locator("#live-id")
        expect(live).to_have_text(FIRST.manifest.id)
        expect(page.locator("#detail")).to_contain_text("0 of the 20 new labels")
        expect(page.get_by_role("button", name="Roll back")).to_be_disabled()
        expect(page.get_by_role("button", name="Train now")).to_be_disabled()
        page.get_by_label("New class").fill("Short")
        page.get_by_role("button", name="Add").click()
        expect(page.locator("#toast")).to_contain_text("already a class called short")

        second = offer(agent, 2, needs_approval=True)
        expect(page.locator("#notices")).to_contain_text("<b>better</b> on 40 defects")
        assert on_the_line(agent) == FIRST.manifest.id
        page.get_by_role("button", name="Approve").click()
        expect(live).to_have_text(second)
        assert on_the_line(agent) == second

        page.get_by_role("button", name="Pin").click()
        expect(page.locator("#live")).to_contain_text("Pinned")
        third = offer(agent, 3, needs_approval=False)
        expect(page.locator("#notices")).to_contain_text("because the live model is pinned")
        assert on_the_line(agent) == second
        page.get_by_role("button", name="Unpin").click()
        expect(live).to_have_text(third)

        page.get_by_role("button", name="Roll back").click()
        expect(page.locator("#events")).to_contain_text(f"Model {second} is live again")
        assert on_the_line(agent) == second

        fourth = offer(agent, 4, needs_approval=True)
        agent.learning._runner.activity = "training for round 5"
        monkeypatch.setattr(JobRunner, "progress", Progress(50, 200, 1.25))
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#events")).to_contain_text(f"{fourth} from release 4 was rejected")
        expect(page.locator("#detail")).to_have_text("Step 50 of 200 · loss 1.25")
        expect(page.locator("#progress")).to_have_js_property("value", 0.25)


@pytest.fixture
def guarded(tmp_path):
    accounts = Accounts(tmp_path / "state")
    tokens = {role: accounts.add_machine(role, role) for role in Role}
    config = station_config(tmp_path, web={"port": 0, "sign_in": True})
    with running_agent(config) as agent, httpx.Client(base_url=agent.url, trust_env=False) as http:

        def call(role, method, route, **body):
            headers = {"Authorization": f"Bearer {tokens.get(role, 'none')}"}
            return http.request(method, f"/api/model{route}", json=body or None, headers=headers)

        yield agent, call


def test_only_an_admin_changes_the_model_and_only_to_the_one_named(guarded):
    agent, call = guarded
    second = offer(agent, 2, needs_approval=True)

    assert call(None, "GET", "").status_code == 401
    assert call("operator", "GET", "").json()["waiting"]["id"] == second
    assert call("operator", "POST", "/rounds").status_code == 403
    assert call("technician", "PUT", "/pin", pinned=True).status_code == 403
    for route in ("/approve", "/reject", "/rollback", "/classes"):
        assert call("technician", "POST", route, model=second, name="x").status_code == 403
    stale = call("admin", "POST", "/approve", model="abc")
    assert (stale.status_code, stale.json()["detail"]) == (
        409,
        f"the model waiting is {second}, not abc",
    )
    assert on_the_line(agent) == FIRST.manifest.id

    assert call("admin", "POST", "/approve", model=second).status_code == 204
    twice = [call("admin", "POST", "/rollback", model=FIRST.manifest.id) for _ in range(2)]
    assert [reply.status_code for reply in twice] == [204, 409]
    assert on_the_line(agent) == FIRST.manifest.id
    assert "rolled back by admin" in call("operator", "GET", "").json()["events"][0]["text"]
