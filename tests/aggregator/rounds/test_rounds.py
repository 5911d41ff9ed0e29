"""Rounds through a real Mosquitto, with scripted sites."""

import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from aggregator.records import Records
from federation.wire.fields import Blob
from federation.wire.messages import Reply
from federation.worker import TaskResult
from rig.deployment import Deployment
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite
from tests.support.federation import needs_mosquitto, running_federation, skip_exports

pytestmark = needs_mosquitto


def standings(record):
    return {site: part["standing"] for site, part in record["updates"].items()}


def answer_to(request, **changes):
    usual = {
        "round": request.round,
        "fingerprint": request.fingerprint,
        "subject": request.global_weights.sha256,
    }
    blob = Blob(sha256="0" * 64, size=100)
    return Reply(**{"stage": "training", "blob": blob, "samples": 5, "steps": 1} | usual | changes)


def assert_weighted_mean(federation, sites, sequence=2):
    start, released = (federation.released_weights(n) for n in (sequence - 1, sequence))
    updates = [site.update(start, site.requests[-1]) for site in sites]
    for name in updates[0].delta:
        deltas = [update.delta[name] for update in updates]
        mean = np.average(deltas, 0, [site.samples for site in sites])
        slack = np.abs(deltas).max() / 250
        np.testing.assert_allclose(released[name], start[name] + mean, rtol=1e-6, atol=slack)


def test_on_a_broker_with_a_short_queue_the_release_is_the_weighted_mean(tmp_path, monkeypatch):
    skip_exports(monkeypatch, tmp_path / "exported")
    with running_federation(tmp_path, "max_packet_size 131072\nmax_queued_messages 5") as fleet:
        sites = [fleet.start_site(f"site{n}", samples=n) for n in (20, 30, 50)]
        fleet.start_aggregator({"every_minutes": 0.001, "stop_after": 1})
        record = fleet.wait_ended()
        assert (record["number"], record["trigger"]) == (1, "on schedule")
        assert [part["share"] for part in record["updates"].values()] == [0.2, 0.3, 0.5]
        assert_weighted_mean(fleet, sites)
        assert record["bytes_received"] > sum(p["bytes"] for p in record["updates"].values())
        assert record["accuracy"]["site20"]["defects"] == {"short": 40}
        wait_for(lambda: all(site.releases[-1].sequence == 2 for site in sites))
        assert fleet.latest_round()["number"] == 1


class SendsNan(ScriptedSite):
    def update(self, weights, request):
        update = super().update(weights, request)
        name = min(update.delta)
        return replace(update, delta=update.delta | {name: update.delta[name] * np.nan})


class Fails(ScriptedSite):
    def train(self, request, cancelled):
        raise RuntimeError("cannot read SN-12345.jpg")


class StuffsTheBallot(ScriptedSite):
    def evaluate(self, request, cancelled):
        return TaskResult(b'{"candidate": {"boards": -1}, "release": {}}')


def test_bad_answers_are_refused_with_reasons_and_the_round_goes_on(federation, monkeypatch):
    monkeypatch.setattr("federation.job_slot.RETRY_SECONDS", 0)
    good = [federation.start_site("good"), federation.start_site("odd", kind=StuffsTheBallot)]
    federation.start_site("nan", kind=SendsNan)
    federation.start_site("fails", kind=Fails)
    forged = {
        "classes": {"fingerprint": "f" * 64},
        "stale": {"subject": "f" * 64},
        "huge": {"blob": Blob(sha256="0" * 64, size=2**32)},
    }
    held = {name: federation.start_site(name, held=True) for name in forged}
    federation.start_aggregator({"quorum": 0.1})
    federation.open_round()
    for name, site in held.items():
        site.endpoint.send(name, answer_to(wait_for(lambda s=site: s.requests)[0], **forged[name]))

    record = federation.wait_ended()
    reasons = {site: part["reason"] for site, part in record["updates"].items()}
    assert reasons["nan"].startswith("nan: tensor ") and "NaN" in reasons["nan"]
    assert "other classes" in reasons["classes"]
    assert "stale" in reasons["stale"]
    assert "announces 4294967296 bytes" in reasons["huge"]
    assert standings(record)["fails"] == "declined" and "SN-12345" not in reasons["fails"]
    assert "impossible counts at boards" in record["ballots"]["odd"]["reason"]
    assert_weighted_mean(federation, good)
    assert "other classes" in wait_for(lambda: held["classes"].results[0].reason)


def test_late_repeated_and_stale_updates_are_set_aside(federation):
    sites = [federation.start_site(name) for name in ("north", "south")]
    slow, absent = federation.start_site("slow", held=True), federation.start_site("none", 0)
    federation.start_aggregator({"deadline_seconds": 1000})
    federation.open_round()
    wait_for(lambda: list(standings(federation.latest_round()).values()).count("accepted") == 2)
    request = wait_for(lambda: slow.requests)[0]
    sites[0].endpoint.send("north", answer_to(request))
    absent.endpoint.send("none", answer_to(request, round=99))
    federation.pass_deadline()
    assert standings(federation.wait_ended())["slow"] == "missed"
    slow.endpoint.send("slow", answer_to(request))

    record = wait_for(lambda: len((r := federation.latest_round())["set_aside"]) == 3 and r)
    causes = {site: reason.partition(":")[0] for site, reason in record["set_aside"].items()}
    assert causes == {"north": "repeated", "none": "stale", "slow": "late"}
    assert_weighted_mean(federation, sites)
    wait_for(lambda: absent.releases[-1].sequence == 2)


def test_without_a_quorum_the_round_is_abandoned_and_the_next_starts_from_the_same_head(federation):
    federation.start_site("north")
    slow = federation.start_site("slow", held=True)
    federation.start_aggregator({"deadline_seconds": 0.5})
    record = federation.run_round()
    assert (record["outcome"], record["release"]) == ("abandoned", None)
    federation.stop("aggregator")
    slow.may_train.set()
    federation.start_aggregator()
    assert federation.run_round()["release"] == 2
    assert (
        slow.requests[-1].global_weights
        == Records(federation.deployment.state_dir).rounds()[1].request.global_weights
    )


def test_sites_join_leave_and_return_and_a_revoked_one_is_out_at_once(federation):
    stayers = [federation.start_site(name) for name in ("north", "south")]
    federation.start_site("leaver", held=True)
    federation.start_site("revoked")
    federation.start_aggregator()
    federation.open_round()
    wait_for(lambda: list(standings(federation.latest_round()).values()).count("accepted") == 3)
    (federation.deployment.folder / "sites" / "revoked.pub").unlink()
    wait_for(lambda: standings(federation.latest_round())["revoked"] == "refused")
    federation.stop("leaver")
    assert standings(federation.wait_ended())["leaver"] == "missed"
    assert_weighted_mean(federation, stayers)

    federation.start_site("joiner")
    federation.wait_online(3)
    assert set(federation.run_round()["updates"]) == {"north", "south", "joiner"}
    returned = federation.start_site("leaver")
    wait_for(lambda: returned.releases and returned.releases[-1].sequence == 3)
    assert 2 not in [release.sequence for release in returned.releases]


def test_scaffolds_controls_outlive_a_restart(federation):
    north, south = federation.start_site("north", 10), federation.start_site("south", 30)
    federation.start_aggregator(strategy="scaffold")
    federation.run_round()
    federation.stop("aggregator")
    north.may_train.clear()
    federation.start_aggregator(strategy="scaffold")
    federation.open_round()
    first, second = wait_for(lambda: len(north.requests) == 2 and north.requests)
    assert first.correction is None and first.plan.optimizer == "sgd"
    weights = federation.released_weights(1)
    own, other = (site.update(weights, first).control for site in (north, south))
    for name, value in north.tensors(second.correction).items():
        assert value == pytest.approx(0.75 * (other[name] - own[name]), abs=5e-5)


def test_after_a_failed_write_nothing_unsaved_is_kept_or_announced(federation, monkeypatch):
    sites = [federation.start_site(name) for name in ("north", "south")]
    aggregator = federation.start_aggregator()
    monkeypatch.setattr("aggregator.service.RETRY_SECONDS", 0.2)
    save, failures = Records.save, []

    def save_unless_a_release(records, state, *changed):
        if len(changed) == 2 and len(failures) < 2:
            failures.append([release.sequence for site in sites for release in site.releases])
            raise sqlite3.OperationalError("database or disk is full")
        save(records, state, *changed)

    monkeypatch.setattr(Records, "save", save_unless_a_release)
    assert federation.run_round()["release"] == 2
    assert len(failures) == 2 and 2 not in failures[-1]
    assert_weighted_mean(federation, sites)
    assert aggregator.alarms() == {}


def test_lost_state_raises_an_alarm_and_a_new_federation_starts_from_its_own_numbers(federation):
    sites = [federation.start_site(name) for name in ("north", "south")]
    federation.start_aggregator()
    federation.run_round()
    wait_for(lambda: all(site.releases[1:] for site in sites))
    federation.stop("aggregator")
    shutil.rmtree(federation.deployment.state_dir)
    aggregator = federation.start_aggregator()
    assert "has seen release 2" in wait_for(lambda: aggregator.alarms().get("behind"))

    for name in ("aggregator", "north", "south"):
        federation.stop(name)
    (federation.deployment.folder / "aggregator.key").unlink()
    federation.deployment = Deployment(federation.deployment.folder, federation.broker.port)
    for name in ("north", "south"):
        federation.start_site(name)
    federation.start_aggregator()
    assert federation.run_round()["release"] == 2


def test_a_site_fetches_nothing_over_its_size_limit_and_says_so(federation):
    for name in ("north", "south"):
        federation.start_site(name)
    small = federation.start_site("small")
    small.client._site.max_bytes = 1000
    federation.start_aggregator()
    record = federation.run_round()
    assert record["outcome"] == "released"
    assert "over this site's limit of 1000" in record["updates"]["small"]["reason"]
    assert small.releases == [] and not any(small.store.folder.iterdir())


def test_a_station_takes_the_release_before_it_trains_again(federation):
    class Counting(ScriptedSite):
        def train(self, request, cancelled):
            self.seen = (*self.seen, self.releases[-1].sequence)
            return super().train(request, cancelled)

    site = federation.start_site("north", kind=Counting, seen=())
    federation.start_aggregator({"every_minutes": 1e-6, "stop_after": 3, "min_sites": 1})
    assert wait_for(lambda: len(site.seen) == 3 and site.seen) == (1, 2, 3)
