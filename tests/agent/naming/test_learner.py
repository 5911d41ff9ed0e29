"""Names on a running station: when they come into use, and what its records then say."""

import csv
import io

import pytest

from boards.images import encode_image
from export.classifier import backbone_graph, with_classifier
from models.classifier import Sums
from models.folder import STARTER, ModelFolder
from rig.mosquitto import wait_for
from tests.support.assemblies import on_belt, splashed
from tests.support.faults import made_up
from tests.support.mes import in_outbox, stopped_broker
from tests.support.naming import LEARNING, call_on, learnt, name_faults, painted
from tests.support.station import running_station, stored
from tests.support.teaching import add_good, proof, teaching


def called(running, kind, seed=20):
    data, fault = painted(kind, seed)
    return call_on(running.inspect(data), fault)["label"]


def undo(running, board, label):
    saved = {"board": board["id"], "revision": label["revision"]}
    running.send("POST", "/api/labels/undo", {"labels": [saved]})


def reinspected(running, board, recipe):
    path = f"/api/boards/{board['id']}/reinspection"
    running.send("POST", path, recipe=recipe)
    status = wait_for(lambda: not (now := running.get(path))["running"] and now, 180)
    assert not status["problem"]
    return status["board"]


def test_the_fifth_label_brings_a_name_into_use_and_undoing_it_takes_the_name_away(named_folder):
    with running_station(named_folder, learning=LEARNING) as running:
        assert (called(running, "splash"), called(running, "scratch")) == ("splash", "unknown")
        before = learnt(running)
        (fifth,) = name_faults(running, "scratch", [4])
        assert learnt(running)["on_the_line"] == ["scratch", "splash"]
        named = running.inspect(painted("scratch", 20)[0])
        undo(running, *fifth)
        assert learnt(running) == before and called(running, "scratch") == "unknown"

        then, now = (reinspected(running, named, recipe) for recipe in ("then", "now"))
        assert (then["classifier"], then["defects"]) == (named["classifier"], named["defects"])
        assert now["classifier"] == before["live"] != named["classifier"]
        labels = [call_on(one, painted("scratch", 20)[1])["label"] for one in (then, now)]
        assert labels == ["scratch", "unknown"]
        changes = running.get("/api/changes", kind="classifier")["changes"]
        assert [one["after"] for one in changes] == [["splash"], ["scratch", "splash"], ["splash"]]
        assert len(running.get("/api/products/default/references")["references"]) == 1


def test_a_named_call_is_reported_by_name_and_held_to_the_threshold_that_found_it(named_folder):
    with running_station(named_folder, mqtt=stopped_broker()) as running:
        board = running.inspect(painted("splash", 20)[0])
        assert [one["label"] for one in board["defects"]] == ["splash"]
        assert "splash" not in board["thresholds"] and board["found_as"][0] == "unknown"
        (result,) = in_outbox(running, "result")
        assert (result["defects"], result["classifier"]) == (board["defects"], board["classifier"])
        row = next(csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text)))
        assert (row["classes"], row["classifier"]) == ("splash:1", board["classifier"])
        assert running.boards(label="splash")[-1]["id"] == board["id"]
        assert {"label": "splash", "calls": 1} in running.get("/api/quality")["pareto"]

        route = "/api/products/default/qualification"
        running.send("POST", route, {})
        assert (
            wait_for(lambda: running.get(route)["outcome"], 300)["classifier"] == row["classifier"]
        )

        running.station.model.switch_classifier(None, "")
        assert running.get(route)["outcome"]["outdated"]
        plain = running.inspect(painted("splash", 20)[0])
        named, unnamed = (running.station.store.boards.get(one["id"]) for one in (board, plain))
        assert unnamed.defects.labels == ("unknown",)
        found = named.as_found().defects
        assert (found.labels, *found.confidence) == (("unknown",), *unnamed.defects.confidence)


def test_another_sensitivity_is_judged_on_named_calls_too(tmp_path):
    with running_station(tmp_path) as running:
        calls = [("splash", 100, 100)]
        running.label(stored(running.station.store, "fail", calls, found_as=["spur"]).to_json())
        rows = running.get("/api/quality/what-if", label="spur")["rows"]
        assert [row["false_rejects"]["mistakes"] for row in rows[:2]] == [0, 1]


@pytest.mark.parametrize("held_by", ["change control", "a pin"])
def test_a_held_line_changes_only_when_a_person_says_so(named_folder, held_by):
    learning = LEARNING | ({"approval": "always"} if held_by == "change control" else {})
    with running_station(named_folder, learning=learning) as running:
        running.send("PUT", "/api/model/pin", {"pinned": held_by == "a pin"})
        before = learnt(running)
        (fifth,) = name_faults(running, "scratch", [4])
        waiting = learnt(running)
        assert (waiting["waits"], waiting["live"]) == (True, before["live"])
    with running_station(named_folder, learning=learning) as running:
        assert learnt(running) == waiting and called(running, "scratch") == "unknown"
        path = "/api/names/classifier/approve"
        assert "not the one" in running.refusal("POST", path, {"classifier": before["live"]})
        running.send("POST", path, {"classifier": waiting["classifier"]})
        assert called(running, "scratch") == "scratch"
        undo(running, *fifth)
        assert learnt(running)["live"] == waiting["classifier"]
        running.send("PUT", "/api/model/pin", {"pinned": False})
        expected = before["live"] if held_by == "a pin" else waiting["classifier"]
        wait_for(lambda: learnt(running)["live"] == expected)


def label_splash(running, seed, name):
    image, fault = splashed(running.station.products.load("default").recipe, seed)
    board = running.inspect(encode_image(image, ".png"))
    box = {"label": name, "xyxy": fault.xyxy[0].tolist()}
    return board, running.label(board, [box], new_names=True).raise_for_status().json()


@pytest.fixture
def taught_line(tmp_path):
    """A taught station, and a splash that is too faint for it to catch."""
    with running_station(tmp_path, learning=LEARNING) as running:
        for seed in range(10):
            add_good(running, encode_image(on_belt(seed), ".png"), f"{seed}.png")
        teaching(running)
        recipe = running.station.products.load("default").recipe
        faint = encode_image(splashed(recipe, 100)[0], ".png")
        assert running.inspect(faint)["verdict"] == "pass"
        yield running, faint


@pytest.mark.parametrize("name", ["unknown", "splash"])
def test_names_that_would_let_a_known_fault_escape_wait_for_a_person(taught_line, name):
    running, faint = taught_line
    labels = [label_splash(running, seed, "splash") for seed in range(50, 55)]
    learnt(running)
    known, _ = label_splash(running, 100, name)
    before = learnt(running)
    assert known["verdict"] == "fail"

    for label in labels[:2]:
        undo(running, *label)
    held = learnt(running)
    assert (held["waits"], held["losing"]) == (True, ["default"])
    assert held["on_the_line"] == before["on_the_line"] == ["splash"]
    assert running.inspect(faint)["verdict"] == "fail"
    assert known["id"] in [one["board"] for one in proof(running)["held_model"]["escapes"]]
    running.send("POST", "/api/names/classifier/approve", {"classifier": held["classifier"]})
    assert running.inspect(faint)["verdict"] == "pass" and not proof(running)["held_model"]


def test_names_do_not_wait_for_a_fault_that_is_caught_only_as_its_own_example(taught_line):
    running, faint = taught_line
    *_, fifth = (label_splash(running, seed, "splash") for seed in (100, *range(50, 54)))
    learnt(running)
    assert running.inspect(faint)["verdict"] == "fail"

    undo(running, *fifth)
    assert (learnt(running)["waits"], running.inspect(faint)["verdict"]) == (False, "pass")


def test_a_model_with_other_sums_keeps_the_stations_names_and_its_reference(named_folder, backbone):
    sums, graph = Sums.of(made_up(["void"] * 3)), backbone_graph(weights=backbone)
    release = with_classifier(ModelFolder.open(STARTER), sums, named_folder / "release", graph)
    with running_station(named_folder, learning=LEARNING) as running:
        running.station.learning_port.switch_model(release)
        assert running.get("/api/products/default/teaching")["state"] == "taught"
        assert learnt(running)["on_the_line"] == ["splash", "void"]
        assert called(running, "splash") == "splash"
        assert "void" in running.get("/api/names/like")["similar"]
        detector, kept = release.manifest.detector_id, running.station.store.models
        kept.keep_newest(1)
        assert kept.with_detector(detector).manifest.id == release.manifest.id


def test_with_no_backbone_the_station_inspects_and_says_what_is_missing(tmp_path):
    inspection = {"threads": 1, "runtime": "onnxruntime", "backbone": tmp_path}
    with running_station(tmp_path, learning=LEARNING, inspection=inspection) as running:
        board = stored(running.station.store, "fail", [("unknown", 100, 100)]).to_json()
        box = {"label": "splash", "xyxy": [100, 100, 120, 120]}
        running.label(board, [box], new_names=True).raise_for_status()
        problem = wait_for(lambda: running.get("/api/names/classifier")["problem"])
        gallery = running.get("/api/gallery", name="splash")
        assert "fedaoi backbone" in problem and "fedaoi backbone" in gallery["problem"]
        assert len(gallery["groups"][0]) == 1
        assert running.inspect(painted("splash", 0)[0])["verdict"] != "error"
