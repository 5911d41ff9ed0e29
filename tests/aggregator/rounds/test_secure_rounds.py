"""Secure rounds through Mosquitto, with sites that run the station's protocol code."""

import random
import threading
from functools import partial

import numpy as np
import pytest
from pydantic import ValidationError

from aggregator.config import AggregatorConfig
from federation.privacy.session import SitePolicy
from federation.wire.secure_messages import SumRequest
from models.folder import STARTER, ModelFolder
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite, fall_silent_at
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto

NAMES = ("east", "north", "south", "west")
STEPS = ("share", "mask", "confirm", "unmask")
FIRST = ModelFolder.open(STARTER).load_weights()
TENSOR = "model.1.conv.weight"


def start(federation, name, samples=50, kind=ScriptedSite, **policy):
    policy = {"members_dir": federation.deployment.folder / "sites", "required": True, **policy}
    return federation.start_site(name, samples, partial(kind, policy=SitePolicy(**policy)))


def start_aggregator(federation, step_seconds=30, **settings):
    privacy = {"secure_aggregation": True, "step_seconds": step_seconds}
    return federation.start_aggregator(privacy=privacy, **settings)


def start_all(federation, names=NAMES, **settings):
    sites = {name: start(federation, name, 20 + 10 * place) for place, name in enumerate(names)}
    start_aggregator(federation, **settings)
    wait_ready(federation, len(names))
    return sites


def wait_ready(federation, count):
    wait_for(lambda: len(federation.aggregator._fleet.ready()) == count)


def check_release(federation, record, sites):
    """It is the mean of just these sites' updates, weighed by their boards."""
    assert record["outcome"] == "released", record
    deltas = [site.update(FIRST, site.requests[-1]).delta[TENSOR] for site in sites]
    mean = np.average(deltas, axis=0, weights=[site.samples for site in sites])
    found = federation.released_weights(record["release"])[TENSOR] - FIRST[TENSOR]
    assert found == pytest.approx(mean, abs=3e-5)
    assert record["samples"] == sum(site.samples for site in sites)


def standings(record):
    return {site: part["standing"] for site, part in record["updates"].items()}


def test_new_labels_open_a_round_of_which_the_aggregator_knows_only_sums(federation):
    sites = {name: start(federation, name, 20 + len(name)) for name in NAMES}
    wait_for(lambda: all(site.endpoint.link.problem is None for site in sites.values()))
    aggregator = start_aggregator(federation, rounds={"new_labels": 20, "min_sites": 4})
    record = federation.wait_ended()
    check_release(federation, record, sites.values())
    assert (record["trigger"], record["secure"]) == ("new labels at a site", True)
    assert (record["pooled"]["defects"], record["accuracy"]) == ({"short": 4 * 40}, {})
    assert {part["samples"] for part in record["updates"].values()} == {0}
    told = {(site["samples"], site["label_revision"]) for site in aggregator.status()["sites"]}
    assert told == {(1, 0)}


@pytest.mark.parametrize("step", STEPS)
def test_a_site_that_falls_silent_at_any_step_is_summed_whole_or_not_at_all(federation, step):
    sites = start_all(federation, step_seconds=1.5)
    fall_silent_at(sites["west"], step)
    record = federation.run_round()
    summed = step in ("confirm", "unmask")
    check_release(federation, record, [sites[name] for name in NAMES[: 3 + summed]])
    assert standings(record)["west"] == ("accepted" if summed else "missed")


def test_lost_and_repeated_messages_change_nothing(federation):
    sites, rng = start_all(federation), random.Random(0)

    def unreliable(send, topic, payload):
        for _ in range(1 if topic.endswith(("chunk", "want", "status")) else rng.choice((0, 1, 3))):
            send(topic, payload)

    for endpoint in (federation.aggregator._endpoint, *(site.endpoint for site in sites.values())):
        endpoint.link.send = partial(unreliable, endpoint.link.send)
    check_release(federation, federation.run_round(), sites.values())


def hold_at(site, step):
    """Returns an event that is set once the site has been asked for that step, and ignores it."""
    reached, respond = threading.Event(), site.client._on_sum_request
    site.client._on_sum_request = lambda r: reached.set() if r.step == step else respond(r)
    return reached


def test_a_site_that_restarts_shows_no_share_of_either_kind(federation):
    sites = start_all(federation)
    reached = hold_at(sites["west"], "unmask")
    federation.open_round()
    assert reached.wait(60)
    federation.stop("west")
    again = start(federation, "west", sites["west"].samples)
    for step in STEPS:
        reply = again.client._tasks["detector"].sums.respond(
            SumRequest(round=1, stage="training", step=step)
        )
        assert "restarted" in reply.refusal and not (reply.shares or reply.signature)
    check_release(federation, federation.wait_ended(), sites.values())


def test_a_retry_without_one_site_is_refused_if_the_first_sum_could_have_been_opened(federation):
    sites = start_all(federation)
    reached = hold_at(sites["west"], "unmask")
    federation.open_round()
    assert reached.wait(60)
    for name in ("aggregator", *NAMES):
        federation.stop(name)
    sites = {name: start(federation, name, sites[name].samples) for name in NAMES[:3]}
    start_aggregator(federation)
    retry = wait_for(lambda: (r := federation.latest_round())["number"] == 2 and r["ended"] and r)
    first = federation.aggregator.status(2)["rounds"][1]
    assert "restarted during a secure sum" in first["reason"]
    assert retry["outcome"] == "abandoned" and "has no new label since" in retry["reason"]

    for site in sites.values():
        site.samples += 1
    check_release(federation, federation.run_round(), sites.values())


def test_a_site_remembers_every_sum_and_not_only_its_last(federation):
    sites = start_all(federation)
    for _ in range(2):
        assert federation.run_round()["outcome"] == "released"
    for name in NAMES:
        federation.stop(name)
    for name in NAMES[:3]:
        start(federation, name, sites[name].samples)
    federation.aggregator.roll_back(1, "ana")  # to the first model, under a new lineage
    federation.wait_online(3)
    wait_ready(federation, 3)
    again = federation.run_round()
    assert again["outcome"] == "abandoned" and "has no new label since" in again["reason"]
    assert again["samples"] == 0


def test_sites_that_cannot_join_are_named_and_still_get_the_release(federation, tmp_path):
    (few := tmp_path / "few").mkdir()
    plain, choosy = federation.start_site("plain"), start(federation, "choosy", min_sites=9)
    newcomer = start(federation, "new", members_dir=few)
    sites = [start(federation, name) for name in NAMES[:3]]
    aggregator = start_aggregator(federation)
    wait_ready(federation, 5)
    record = federation.run_round()
    check_release(federation, record, sites)
    reasons = {site: part["reason"] for site, part in record["updates"].items()}
    assert "has not accepted choosy, east" in reasons["new"]
    assert "asks for more sites" in reasons["choosy"]
    excluded = {site["name"]: site["excluded"] for site in aggregator.status()["sites"]}
    assert "cannot join secure rounds" in excluded["plain"] and not plain.requests
    wait_for(lambda: all(len(site.releases) == 2 for site in (plain, choosy, newcomer)))


def test_a_site_that_requires_it_sends_nothing_plain_whatever_it_is_told(federation, monkeypatch):
    others = [federation.start_site(name) for name in NAMES[:2]]
    wary = start(federation, "wary")
    aggregator = federation.start_aggregator()
    federation.wait_online(3)
    assert "requires secure aggregation" in aggregator.status()["sites"][-1]["excluded"]
    assert list(federation.run_round()["ballots"]) == [site.name for site in others]

    # An aggregator that asks it anyway, as one of the first release does.
    monkeypatch.setattr(aggregator._fleet, "why_excluded", lambda _: None)
    monkeypatch.setattr(aggregator._fleet, "ready", aggregator._fleet.online)
    record = federation.run_round()
    for part in (record["updates"]["wary"], record["ballots"]["wary"]):
        assert (part["standing"], part["bytes"]) == ("declined", 0)
    assert not wary.requests


class Outsized(ScriptedSite):
    def update(self, global_weights, request):
        update = super().update(global_weights, request)
        update.delta.update({name: value + 1e6 for name, value in update.delta.items()})
        return update


def test_a_sum_that_is_out_of_bounds_never_moves_the_global_model(federation):
    start(federation, "bad", 600, Outsized)
    for name in NAMES[:2]:
        start(federation, name)
    aggregator = start_aggregator(federation)
    wait_ready(federation, 3)
    before = aggregator._coordinator.registry.state.global_model.weights
    record = federation.run_round()
    assert record["outcome"] == "abandoned" and "the sum: " in record["reason"]
    assert aggregator._coordinator.registry.state.global_model.weights == before


@pytest.mark.parametrize("name", ["median", "trimmed_mean", "scaffold"])
def test_a_strategy_that_needs_single_updates_is_refused_at_start(federation, name):
    privacy = {"secure_aggregation": True}
    settings = federation.deployment.aggregator_settings(privacy=privacy, strategy=name)
    with pytest.raises(ValidationError, match=f"{name} needs each site's own update"):
        AggregatorConfig.model_validate(settings)
