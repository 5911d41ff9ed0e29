"""A cloned site, one that was away during a rollback, and one that only seems silent."""

import shutil
import time
from types import SimpleNamespace

import pytest

from aggregator.releases.withdrawal import withdrawn_models
from federation.wire.fields import Blob
from federation.wire.messages import ModelFiles, Release
from rig.deployment import Deployment, in_thread
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite
from tests.support.federation import needs_mosquitto, running_federation, skip_exports


@pytest.mark.parametrize(
    ("history", "withdrawn"),
    [
        ("a b c", ""),
        ("a b c <b d", "c"),
        ("a b c <a d", "b c"),
        ("a b <a c <a", "b c"),
        ("a b <a <b", "a"),
        ("a b <a <a", "b"),
    ],
)
def test_what_rollbacks_withdraw(history, withdrawn):
    def release(step):
        files = {"weights": Blob(sha256="0" * 64, size=1)}
        model = ModelFiles(id=step[-1] * 8, fingerprint="0" * 64, files=files)
        return Release(sequence=1, model=model, rollback=step[0] == "<")

    found = withdrawn_models(map(release, history.split()))
    assert [model[0] for model in found] == withdrawn.split()


@needs_mosquitto
def test_a_site_that_was_away_hears_of_the_rollback_and_is_named_until_then(tmp_path, monkeypatch):
    skip_exports(monkeypatch, tmp_path / "exported")
    with running_federation(tmp_path) as federation:
        aggregator = federation.start_aggregator({"min_sites": 1})
        federation.start_site("north")
        federation.start_site("south")
        federation.wait_online(2)
        bad = federation.run_round()["candidate"]
        wait_for(lambda: {site["model"] for site in aggregator.status(0)["sites"]} == {bad})
        federation.stop("south")
        federation.wait_online(1)
        aggregator.roll_back(None, "ana")
        assert federation.run_round()["outcome"] == "released"
        wait_for(lambda: [s["withdrawn"] for s in aggregator.status(0)["sites"]] == [False, True])
        assert aggregator.alarms()["withdrawn_model"].endswith("at south.")

        south = federation.start_site("south")
        (release,) = wait_for(lambda: south.releases)
        assert (release.sequence, release.withdrawn) == (4, (bad,))
        wait_for(lambda: "withdrawn_model" not in aggregator.alarms())


@needs_mosquitto
def test_a_stall_of_the_aggregator_drops_no_site_from_a_round(tmp_path, monkeypatch):
    skip_exports(monkeypatch, tmp_path / "exported")
    with running_federation(tmp_path) as federation:
        aggregator = federation.start_aggregator({"min_sites": 1})
        federation.start_site("north")
        south = federation.start_site("south", held=True)
        federation.wait_online(2)
        federation.open_round()
        wait_for(lambda: federation.latest_round()["updates"]["north"]["standing"] == "accepted")

        # A minute passes between reading the messages and acting on them.
        clock, steps, step = SimpleNamespace(time=time.time), [], aggregator._coordinator.step

        def stalled(_messages):
            clock.monotonic = lambda: time.monotonic() + 60
            monkeypatch.setattr("aggregator.fleet.time", clock)
            steps.append(step([]))

        aggregator._coordinator.step = stalled
        wait_for(lambda: len(steps) > 2)
        aggregator._coordinator.step = step
        south.may_train.set()
        assert federation.wait_ended()["updates"]["south"]["standing"] == "accepted"


@needs_mosquitto
def test_a_cloned_site_is_named_at_all_three_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("federation.wire.flapping.STEADY_SECONDS", 5)
    monkeypatch.setattr("aggregator.fleet.CLONE_SECONDS", 5)
    with running_federation(tmp_path / "fleet") as federation:
        aggregator, first = federation.start_aggregator(), federation.start_site("north")
        federation.wait_online(1)
        (copy := tmp_path / "copy").mkdir()
        for name in ("north.key", "aggregator.key", "aggregator.pub"):
            shutil.copy(tmp_path / "fleet" / name, copy)
        clone = ScriptedSite(Deployment(copy, federation.broker.port), "north")
        with in_thread(clone.client.run):
            links = first.endpoint.link, clone.endpoint.link
            wait_for(lambda: all("cloning a disk" in (link.trouble or "") for link in links))
            wait_for(lambda: "north: two machines" in aggregator.alarms().get("site_links", ""))
            assert not aggregator.status(0)["sites"][0]["online"]
        wait_for(lambda: not (aggregator.alarms() or first.endpoint.link.trouble))
        federation.wait_online(1)
