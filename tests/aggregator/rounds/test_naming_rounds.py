"""Rounds of sums through Mosquitto, with sites that run the station's code on made-up examples."""

import random
import threading
from functools import partial

import numpy as np
import pytest

from export.classifier import with_classifier
from federation import class_sums
from federation.privacy.session import SitePolicy
from federation.worker import TaskResult
from models.classifier import Examples, Sums
from models.classifier.storage import read_sums
from models.folder import BACKBONE_ONNX, SUMS, WEIGHTS, ModelFolder
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite, fall_silent_at
from tests.support.faults import made_up
from tests.support.federation import needs_mosquitto, nudged_starter

pytestmark = [needs_mosquitto, pytest.mark.usefixtures("backbone")]

NAMES = ("east", "north", "south", "west")
CLASSES = ("short", "spur", "mouse_bite")


def start_site(federation, name, examples=None, secure=False):
    policy = SitePolicy(federation.deployment.folder / "sites", required=secure)
    site = federation.start_site(name, kind=partial(ScriptedSite, policy=policy))
    site.examples.label(examples or Examples.join([]))
    return site


def start(federation, labels, secure=False, **settings):
    for name in labels:
        federation.deployment.enrol(name)
    sites = {name: start_site(federation, name, own, secure) for name, own in labels.items()}
    privacy = {"secure_aggregation": secure, "step_seconds": 2}
    federation.start_aggregator(privacy=privacy, naming={"pause_seconds": 0}, **settings)
    return sites


def status(federation):
    return federation.aggregator.status(1)


def released(federation):
    sequence = status(federation)["releases"][0]["sequence"]
    return ModelFolder.open(federation.deployment.state_dir / "releases" / str(sequence))


def wait_pooled(federation, *examples):
    """Until the release's sums are exactly those of all these examples in one place."""
    pooled = Sums.of(Examples.join(examples))
    wait_for(lambda: read_sums(released(federation)) == pooled)
    return released(federation)


def wait_outcome(federation, outcome):
    def found():
        rounds = status(federation)["classifier"]["rounds"]
        return rounds and rounds[0]["outcome"] == outcome and rounds[0]

    return wait_for(found)


def random_examples(rng):
    labels = [name for name in rng.sample(CLASSES, 2) for _ in range(rng.randint(5, 8))]
    return made_up(labels, rng.randrange(10**6))


@pytest.mark.parametrize(("secure", "seed"), [(False, 1), (True, 2)])
def test_the_release_is_exactly_the_classifier_of_the_pooled_labels(federation, secure, seed):
    rng = random.Random(seed)
    labels = {name: random_examples(rng) for name in NAMES}
    sites = start(federation, labels, secure)
    first = wait_pooled(federation, *labels.values())
    assert Sums.of(labels["east"]) == sites["east"].naming.contributed(first.manifest)

    changing, leaving = rng.sample(NAMES, 2)
    labels[changing] = random_examples(rng)
    sites[changing].examples.label(labels[changing])
    wait_pooled(federation, *labels.values())

    (federation.deployment.folder / "sites" / f"{leaving}.pub").unlink()
    del labels[leaving]
    last = wait_pooled(federation, *labels.values())
    assert last.manifest.hashes[BACKBONE_ONNX] == first.manifest.hashes[BACKBONE_ONNX]
    assert status(federation)["rounds"] == []
    assert bool(federation.aggregator._coordinator.registry.state.naming.kept) != secure


@pytest.mark.parametrize(("step", "is_in_sum"), [("mask", False), ("confirm", True)])
def test_a_secure_sum_is_exact_without_a_site_that_drops_out(federation, step, is_in_sum):
    rng = random.Random(3)
    labels = {name: random_examples(rng) for name in NAMES}
    sites = start(federation, dict.fromkeys(NAMES), secure=True)
    federation.stop("aggregator")
    fall_silent_at(sites["west"], step, "pooling")
    for name, site in sites.items():
        site.examples.label(labels[name])
    privacy = {"secure_aggregation": True, "step_seconds": 2, "min_sites": 3}
    federation.start_aggregator(privacy=privacy, naming={"deadline_seconds": 8})
    wait_pooled(federation, *(labels[name] for name in NAMES if is_in_sum or name != "west"))


def test_a_fault_from_one_site_reaches_the_others_while_they_train(federation):
    sites = start(federation, dict.fromkeys(NAMES[:3]))
    for site in sites.values():
        site.may_train.clear()
    federation.open_round()
    stains = made_up(["stain"] * 30)
    sites["east"].examples.label(stains)
    sites["east"].proposals = ("stain",)
    wait_for(lambda: status(federation)["proposals"])
    assert status(federation)["classifier"]["rounds"] == []
    federation.aggregator.answer_proposal("stain", "stain", "ana")
    named = wait_pooled(federation, stains)
    wait_for(lambda: sites["south"].releases[-1].model.id == named.manifest.id)
    assert federation.latest_round()["phase"] == "training"
    assert "it names 30 rightly" in status(federation)["releases"][0]["reason"]

    for site in sites.values():
        site.may_train.set()
    wait_for(lambda: "stain" in released(federation).manifest.classes)
    trained = released(federation)
    assert trained.manifest.detector_id != named.manifest.detector_id
    assert (
        sites["east"].naming.contributed(trained.manifest) == read_sums(trained) == Sums.of(stains)
    )


def test_a_name_on_its_way_reaches_the_sites_before_the_detectors_new_class(federation):
    (site,) = start(federation, {"east": None}).values()
    may_check, check = threading.Event(), site.naming.check
    site.naming.check = lambda *arguments: may_check.wait(60) and check(*arguments)
    wait_for(lambda: site.releases)
    site.examples.label(made_up(["short"] * 5))
    wait_for(lambda: status(federation)["classifier"]["phase"] == "checking")
    federation.aggregator.add_class("stain")
    changes = federation.aggregator._coordinator.training.changes
    wait_for(lambda: changes.pending or len(site.releases) > 1)
    may_check.set()
    wait_for(lambda: site.releases[-1].sequence == 3)
    first, named, appended = (release.model for release in site.releases)
    assert SUMS in named.files and first.fingerprint == named.fingerprint != appended.fingerprint


def test_an_offline_sites_sums_stay_and_a_rollback_takes_sums_back(federation):
    shorts, spurs = made_up(["short"] * 6), made_up(["spur"] * 6, 1)
    sites = start(federation, {"east": shorts, "north": None})
    before = wait_pooled(federation, shorts)
    federation.stop("east")
    federation.stop("aggregator")
    federation.start_aggregator(naming={"pause_seconds": 0})
    sites["north"].examples.label(spurs)
    wait_pooled(federation, shorts, spurs)
    federation.aggregator.roll_back(None, "ana")
    wait_for(lambda: sites["north"].releases[-1].rollback)
    assert released(federation).manifest.id == before.manifest.id
    assert read_sums(released(federation)) == Sums.of(shorts)


def test_kept_sums_that_are_damaged_are_asked_for_again(federation):
    shorts, spurs = made_up(["short"] * 6), made_up(["spur"] * 6, 1)
    sites = start(federation, {"east": shorts, "north": spurs})
    wait_pooled(federation, shorts, spurs)
    registry = federation.aggregator._coordinator.registry
    registry.store.path(registry.state.naming.kept["east"].sums).write_bytes(b"damaged")
    sites["north"].examples.label(Examples.join([]))
    wait_pooled(federation, shorts)


def test_a_secure_pool_that_would_lose_an_offline_sites_name_waits_for_it(federation):
    labels = {name: made_up(["short"] * 5, seed) for seed, name in enumerate(NAMES)}
    labels["west"] = made_up(["spur"] * 5)
    sites = start(federation, labels, secure=True)
    wait_pooled(federation, *labels.values())
    federation.stop("west")
    federation.wait_online(3)
    labels["east"] = made_up(["short"] * 5, 9)
    sites["east"].examples.label(labels["east"])
    assert (
        "without west, it would lose the name spur" in wait_outcome(federation, "refused")["reason"]
    )
    start_site(federation, "west", labels["west"], secure=True)
    wait_pooled(federation, *labels.values())


def test_a_site_that_requires_secure_sums_sends_no_plain_ones(federation):
    shorts = made_up(["short"] * 5)
    north = start_site(federation, "north", made_up(["spur"] * 5), secure=True)
    # An aggregator that asks it all the same.
    start(federation, {"east": shorts})
    federation.aggregator._fleet.why_excluded = lambda site: None
    rounds = lambda: status(federation)["classifier"]["rounds"]  # noqa: E731
    told = wait_for(lambda: [one["left_out"]["north"] for one in rounds() if one["left_out"]])
    assert "nothing but parts of secure sums" in told[0]
    assert not north.naming.contributed(wait_pooled(federation, shorts).manifest).names


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (lambda flat: flat * 50, "claims over 200 examples"),
        (lambda flat: np.where(flat == 5, 5, flat * 3), "too large for their counts"),
        (lambda flat: flat[:-1], "bytes where"),
    ],
)
def test_a_site_cannot_claim_more_than_examples_could_give(federation, claim, reason):
    shorts = made_up(["short"] * 5)
    sites = start(federation, {"east": shorts, "north": None})
    wait_pooled(federation, shorts)
    honest = sites["north"].naming.pool

    def pool(request):
        result = honest(request)
        data = class_sums.to_bytes(claim(class_sums.from_bytes(result.data)))
        return TaskResult(data, contribution=result.contribution)

    sites["north"].naming.pool = pool
    sites["north"].examples.label(made_up(["spur"] * 5))
    assert reason in wait_outcome(federation, "refused")["left_out"]["north"]
    assert read_sums(released(federation)) == Sums.of(shorts)


def test_sums_that_spoil_another_sites_name_wait_for_a_person(federation):
    shorts = made_up(["short"] * 10)
    sites = start(federation, {"east": shorts, "north": None})
    wait_pooled(federation, shorts)
    misnamed = Examples(made_up(["short"] * 10, 1).vectors, ("spur",) * 10)
    others = Examples.join([misnamed, made_up(["mouse_bite"] * 30, 2)])
    sites["north"].examples.label(others)
    assert "it names short less well" in wait_outcome(federation, "awaiting_approval")["reason"]
    assert read_sums(released(federation)) == Sums.of(shorts)
    federation.aggregator.approve(status(federation)["classifier"]["waiting"]["model"], "ana")
    assert read_sums(released(federation)) == Sums.of(Examples.join([shorts, others]))


def test_the_sites_sums_are_added_to_those_that_a_model_came_with(federation, tmp_path):
    def model(number, examples):
        folder = nudged_starter(tmp_path / str(number), number)
        return with_classifier(folder, Sums.of(examples), folder.path)

    first, offered, shorts = made_up(["dent"] * 3), made_up(["burn"] * 3), made_up(["short"] * 5)
    start(federation, {"east": shorts}, model=model(1, first).path)
    wait_pooled(federation, first, shorts)
    other = model(2, offered)
    federation.aggregator._coordinator.registry.start_offer_export = lambda offer: (
        federation.aggregator._coordinator.registry.start_export(
            offer.weights, offer.manifest.classes
        )
    )
    weights, sums = ((other.path / name).read_bytes() for name in (WEIGHTS, SUMS))
    federation.aggregator.offer(other.manifest, weights, "ana", sums)
    assert (
        wait_pooled(federation, offered, shorts).manifest.detector_id == other.manifest.detector_id
    )


def test_missing_backbone_weights_raise_an_alarm_until_they_come(federation, monkeypatch, tmp_path):
    shorts = made_up(["short"] * 5)
    with monkeypatch.context() as patch:
        patch.setenv("FEDAOI_BACKBONE", str(tmp_path / "none"))
        start(federation, {"east": shorts})
        assert "fedaoi backbone" in wait_for(lambda: status(federation)["alarms"].get("classifier"))
    wait_pooled(federation, shorts)
    assert "classifier" not in status(federation)["alarms"]
