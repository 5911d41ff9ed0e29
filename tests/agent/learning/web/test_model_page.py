"""The model page of a real station, in Chromium."""

import time
from dataclasses import replace
from itertools import count

import httpx
import pytest
from playwright.sync_api import expect

from agent.learning import jobs
from agent.learning.job_runner import JobRunner, entry_for
from agent.learning.jobs import Progress
from agent.learning_port import LearningPort
from agent.run import running_agent
from boards.boxes import Boxes
from federation.gate import Finding
from models.folder import STARTER, ModelFolder
from rig.sites import LabelsOnlyStation
from service.accounts import Accounts, Role
from tests.support.browser import agree, chromium, middle, new_page, settled, touch
from tests.support.federation import nudged_starter, starter_with, synthetic_samples
from tests.support.station import station_config

SHORT = Boxes.of([10, 10, 40, 40], ["short"])
FIRST = ModelFolder.open(STARTER)


def offer(agent, number, needs_approval):
    """A release as it stands once the station has checked it."""
    slots = agent.learning._slots
    weights = {name: w * number if w.ndim else w for name, w in FIRST.load_weights().items()}
    folder = starter_with(slots.new_folder(), weights)
    finding = Finding("pass", "<b>better</b> on 40 defects")
    entry = entry_for(folder.path, f"release {number}", finding, needs_approval, None, (), None)
    slots.offer(entry, instead_of=slots.live.manifest.id)
    return entry.id


def on_the_line(agent):
    return agent.station.status()["model"]


def test_approving_pinning_and_rolling_back_change_what_inspects(tmp_path, monkeypatch):
    config = station_config(tmp_path, learning={"enabled": True})
    with (
        running_agent(config) as agent,
        chromium() as browser,
        new_page(browser, has_touch=True) as page,
    ):
        page.goto(agent.url)
        page.get_by_role("link", name="Model").click()
        live = page.locator("#live-id")
        expect(live).to_have_text(FIRST.manifest.id)
        expect(page.locator("#detail")).to_contain_text("0 of the 20 new labels")
        expect(page.get_by_role("button", name="Roll back")).to_be_disabled()
        expect(page.get_by_role("button", name="Train now")).to_be_disabled()
        page.get_by_label("New class").fill("Short")
        page.get_by_role("button", name="Add").click()
        agree(page)
        expect(page.locator("#toast")).to_contain_text("already a class called short")

        second = offer(agent, 2, needs_approval=True)
        expect(page.locator("#notices")).to_contain_text("<b>better</b> on 40 defects")
        assert on_the_line(agent) == FIRST.manifest.id
        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(live).to_have_text(second)
        assert on_the_line(agent) == second

        settled(page)
        spot = middle(page.get_by_role("button", name="Pin"))
        pressed_at = time.time()
        touch(page, spot, at=pressed_at)
        expect(page.locator("#live")).to_contain_text("Pinned")
        touch(page, spot, at=pressed_at + 0.15)  # the second half of a double tap
        settled(page)
        expect(page.locator("#live")).to_contain_text("Pinned")
        third = offer(agent, 3, needs_approval=False)
        expect(page.locator("#notices")).to_contain_text("because the live model is pinned")
        assert on_the_line(agent) == second
        unseen = {"pinned": False, "live": second}
        assert page.request.put(f"{agent.url}/api/model/pin", data=unseen).status == 409
        settled(page)
        page.get_by_role("button", name="Unpin").click()
        agree(page)
        expect(live).to_have_text(third)

        for model, note in (
            (second, "Not on the newest model: rolled back at the station"),
            (third, ""),
        ):
            settled(page)
            page.get_by_role("button", name="Roll back").click()
            agree(page)
            expect(live).to_have_text(model)
            expect(page.locator("#notices")).to_have_text(note)
        agent.learning._slots.renumber({third: 7})  # as when the fleet is rolled back to this one
        expect(page.locator("#live .headline")).to_have_text("release 7")

        settled(page)
        page.get_by_role("button", name="Roll back").click()
        agree(page)
        expect(live).to_have_text(second)
        expect(page.locator("#events")).to_contain_text(f"Model {second} is live again")
        assert on_the_line(agent) == second

        fourth = offer(agent, 4, needs_approval=True)
        agent.learning._runner.activity = "training for round 5"
        monkeypatch.setattr(JobRunner, "progress", Progress(50, 200, 1.25))
        page.get_by_role("button", name="Reject").click()
        agree(page)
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


def test_a_lone_stations_rounds_say_what_became_of_their_models(tmp_path, monkeypatch):
    made = count(1)
    monkeypatch.setattr(JobRunner, "run", lambda _self, _activity, call, _cancelled: call())
    monkeypatch.setattr(jobs, "make_model", lambda _, __, out: nudged_starter(out, next(made)))
    samples = synthetic_samples(tmp_path / "boards", 4)
    labels = LabelsOnlyStation(replace(one, boxes=SHORT) for one in samples[:3])
    for method in ("labelled_boards", "label_revision"):
        monkeypatch.setattr(LearningPort, method, staticmethod(getattr(labels, method)))
    learning = {"enabled": True, "int8": False, "hold_out": {"share": 1e-9}}
    config = station_config(tmp_path, learning=learning)
    with running_agent(config) as agent, chromium() as browser, new_page(browser) as page:
        page.goto(f"{agent.url}/model")
        rounds, shorts = (
            page.locator("#rounds tbody tr"),
            page.locator("#gains tr", has_text="short"),
        )
        for number in (1, 2):
            page.get_by_role("button", name="Train now").click()
            expect(rounds).to_have_count(number)
        expect(rounds).to_contain_text(["Held for approval", "Not released"])
        expect(shorts).to_contain_text("0 of 3")

        page.get_by_label("New class").fill("stain")
        page.keyboard.press("Enter")
        agree(page)
        expect(page.locator("#live")).to_contain_text("adding stain", timeout=180_000)
        expect(page.locator("#notices")).to_contain_text("from round 2 needs approval")
        labels.label([replace(samples[3], boxes=SHORT)])
        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(rounds).to_contain_text(["Released", "Not released"])
        expect(page.locator("#classes")).to_contain_text("stain")
        expect(shorts).to_contain_text("3 of 4")
