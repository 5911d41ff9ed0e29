"""A fault that is named at one real station, from the broker's side and from another station's."""

from contextlib import ExitStack

from federation import class_sums
from models.classifier import Examples, Sums
from rig.mosquitto import wait_for
from tests.support.federation import needs_mosquitto
from tests.support.naming import painted
from tests.support.traffic import start_recorded_broker, start_station, take_apart

pytestmark = needs_mosquitto

SITES = ("northworks", "southworks")


def test_a_name_reaches_another_line_as_sums_and_nothing_else_leaves(fleet, backbone):
    fleet.init(*SITES, "recorder")
    recorder = start_recorded_broker(fleet)
    with ExitStack() as stack:
        aggregator = fleet.start_aggregator(stack)
        north, south = (start_station(stack, fleet, site) for site in SITES)
        for seed, name in enumerate(["stain"] * 5 + ["kept_here"] * 5 + ["short"]):
            data, fault = painted("splash", seed)
            box = {"label": name, "xyxy": fault.xyxy[0].tolist()}
            north.label(north.inspect(data), [box], new_names=True).raise_for_status()
        north.send("POST", "/api/names/propose", {"name": "stain"})
        wait_for(lambda: aggregator.status()["proposals"])
        aggregator.answer_proposal("stain", "stain", "ana")
        wait_for(lambda: south.station.model.folder.manifest.examples == {"stain": 5})
        assert north.get("/api/model")["privacy"]["shared_examples"] == {"stain": 5}
        own = Examples.join(one for _, one in north.station.learning_port.examples.by_board(()))

    messages, files = take_apart(list(recorder.messages))
    names = next(body["names"] for _, _, body in messages if "sums_format" in body)
    stains = own[[label == "stain" for label in own.labels]]
    sums, counts = (data for (way, _), data in files.items() if way == "up")
    assert sums == class_sums.to_bytes(class_sums.flatten(Sums.of(stains), names))
    assert class_sums.from_bytes(counts).reshape(len(names), -1)[:, 0].sum() == 5
    assert not any(b"kept_here" in payload for _, payload in recorder.messages)
