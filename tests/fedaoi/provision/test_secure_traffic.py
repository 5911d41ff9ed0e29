"""Three real stations with their own keys, and all that their secure round lets anyone see."""

import json
import zlib
from contextlib import ExitStack

import numpy as np
import safetensors.numpy

from agent.learning.federated import FederatedLearner
from federation.compression import unpack
from federation.privacy import packing
from federation.privacy.count_vector import CountVector
from federation.privacy.update_vector import UpdateVector
from federation.wire.messages import EvaluateRequest, TrainRequest
from models.folder import STARTER, ModelFolder
from rig.mosquitto import wait_for
from rig.plant import LENIENT
from tests.support.federation import needs_mosquitto
from tests.support.provisioned import last_round
from tests.support.traffic import (
    label_boards,
    see_release_live,
    start_recorded_broker,
    start_station,
    take_apart,
)

pytestmark = needs_mosquitto

SITES = ("eastworks", "northworks", "southworks")
TENSOR = "model.1.conv.weight"


def keep_results(monkeypatch):
    """What each station worked out for itself, by stage: the things that must not be readable."""
    results = {"training": [], "judging": []}

    def keeping(work):
        def call(learner, request, cancelled):
            results[request.stage].append(result := work(learner, request, cancelled))
            return result

        return call

    for name in ("train", "evaluate"):
        monkeypatch.setattr(FederatedLearner, name, keeping(getattr(FederatedLearner, name)))
    return results


def test_no_sites_update_or_counts_can_be_read_from_the_traffic_or_the_aggregator(
    fleet, monkeypatch
):
    results = keep_results(monkeypatch)
    fleet.init("recorder", "--secure")
    (fleet.folder / "aggregator/sites/recorder.pub").unlink()  # it is no member of the secure sum
    for home in [fleet.join(site) for site in SITES]:
        fleet.at_site("members", fleet.folder / "aggregator/sites", "--into", home, "--yes")
    recorder = start_recorded_broker(fleet)
    with ExitStack() as stack:
        stations = [start_station(stack, fleet, site) for site in SITES]
        private = set().union(*map(label_boards, stations, range(len(SITES))))
        rounds = {"pause_seconds": 0, "steps": 2, "stop_after": 1}
        aggregator = fleet.start_aggregator(
            stack, rounds=rounds, gate=LENIENT, naming={"enabled": False}
        )
        record = last_round(aggregator, 1)
        assert (record["outcome"], record["secure"]) == ("released", True), record
        for station in stations:
            see_release_live(station, record["candidate"])
        counted = sum(site["bytes_received"] for site in aggregator.status()["sites"])
    wait_for(lambda: sum(len(data) for at, data in recorder.messages if "/up/" in at) >= counted)
    messages, files = take_apart(list(recorder.messages))

    # The round did its work: the release is the mean of the three updates.
    first = ModelFolder.open(STARTER).load_weights()
    updates = [unpack(one.data, "", one.samples, one.steps, 1 << 30) for one in results["training"]]
    mean = np.average([u.delta[TENSOR] for u in updates], 0, [u.samples for u in updates])
    released = ModelFolder.open(aggregator.config.state_dir / "releases" / "2").load_weights()
    assert np.allclose(released[TENSOR] - first[TENSOR], mean, atol=1e-4) and mean.std() > 5e-4

    # No message has a number of one site's in it.
    up = [body for way, _, body in messages if way == "up"]
    assert {(body["samples"] <= 1, body["label_revision"]) for body in up if "online" in body} == {
        (True, 0)
    }
    assert {(body["samples"], body["steps"], body["blob"]) for body in up if "subject" in body} == {
        (0, 0, None)
    }

    # Every file that went up is a masked vector, and tells nothing of any site's true one.
    sent_up = {digest: data for (way, digest), data in files.items() if way == "up"}
    stages = {body["blob"]["sha256"]: body["stage"] for body in up if body.get("blob")}
    assert sent_up.keys() == stages.keys() and len(stages) == 2 * len(SITES)
    down = [body for way, _, body in messages if way == "down"]
    train = next(TrainRequest.model_validate(body) for body in down if "plan" in body)
    score = next(EvaluateRequest.model_validate(body) for body in down if "candidate" in body)
    layouts = {
        "training": (layout := UpdateVector(first, train.plan, train.secure)),
        "judging": (counts := CountVector(score.secure.classes)),
    }
    true_vectors = {
        "training": [layout.encode(update, np.random.default_rng(0)) for update in updates],
        "judging": [counts.encode(one.data) for one in results["judging"]],
    }
    for digest, data in sent_up.items():
        masked = packing.from_bytes(data, layouts[stages[digest]].wide)
        assert len(zlib.compress(data)) > len(data)
        for true in true_vectors[stages[digest]]:
            assert looks_uniform(masked - true) and not looks_uniform(true)

    # Each peer's shares are of one kind: all are in the sum, so none is of a key for masks.
    assert {len(body["shares"]) for body in up if body.get("step") == "unmask"} == {len(SITES)}
    assert not any(body["absent"] for body in down if "step" in body)

    # Nor does the aggregator keep anything of one site.
    state = b"".join(p.read_bytes() for p in aggregator.config.state_dir.rglob("*") if p.is_file())
    everything = state + b"".join(payload for _, payload in recorder.messages)
    own = {one.data[100:132] for one in results["training"]}
    own |= {one.data for one in results["judging"]}
    own |= {
        safetensors.numpy.load(zlib.decompress(one.data))[f"d/{TENSOR}"].tobytes()[:64]
        for one in results["training"]
    }
    assert [secret for secret in private | own if secret in everything] == []
    assert record["accuracy"] == {} and {p["samples"] for p in record["updates"].values()} == {0}
    reports = [json.loads(one.data)["release"]["classes"] for one in results["judging"]]
    defects = sum(row["defects"] for report in reports for row in report.values())
    assert sum(record["pooled"]["defects"].values()) == defects > 0


def looks_uniform(words):
    """By the top four of the 24 bits that every word has. Chi-squared has 15 degrees of freedom."""
    found = np.bincount(words >> 20 & 15, minlength=16)
    return ((found - found.mean()) ** 2 / found.mean()).sum() < 80
