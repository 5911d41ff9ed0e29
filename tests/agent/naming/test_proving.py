"""A classifier is proved on the faults that only its second look catches."""

from boards.images import encode_image
from export.classifier import with_classifier
from models.classifier import Sums
from tests.support.assemblies import on_belt, splashed
from tests.support.faults import made_up
from tests.support.naming import LEARNING, learnt
from tests.support.station import running_station
from tests.support.teaching import add_good, proof, teaching


def test_a_classifier_that_loses_a_fault_of_the_second_look_waits(tmp_path, backbone):
    def inspect(seed):
        image, fault = splashed(recipe, seed)
        return running.inspect(encode_image(image, ".png")), fault

    def label(seed, name):
        board, fault = inspect(seed)
        boxes = [{"label": name, "xyxy": fault.xyxy[0].tolist()}]
        saved = running.label(board, boxes, new_names=True).raise_for_status().json()
        return {"board": board["id"], "revision": saved["revision"]}

    with running_station(tmp_path, learning=LEARNING) as running:
        for seed in range(16):
            add_good(running, encode_image(on_belt(seed), ".png"), f"{seed}.png").raise_for_status()
        teaching(running)
        station = running.station
        recipe = station.products.load("default").recipe
        assert inspect(100)[0]["verdict"] == "pass"
        examples = [label(seed, "splash") for seed in range(50, 60)]
        assert learnt(running)["on_the_line"] == ["splash"]
        faint = label(100, "unknown")

        sums = Sums.of(made_up(["stain"] * 5))
        release = with_classifier(station.model.folder, sums, tmp_path / "release")
        assert station.learning_port.prove_classifier(release, lambda: False) == ["default"]

        running.send("POST", "/api/labels/undo", {"labels": examples})
        status = learnt(running)
        assert (status["waits"], status["losing_products"]) == (True, ["default"])
        assert inspect(100)[0]["verdict"] == "fail"
        (escape,) = proof(running)["held_classifier"]["escapes"]
        assert escape["board"] == faint["board"]
        running.send("POST", "/api/names/classifier/approve", {"classifier": status["classifier"]})
        assert inspect(100)[0]["verdict"] == "pass" and not proof(running)["held_classifier"]
