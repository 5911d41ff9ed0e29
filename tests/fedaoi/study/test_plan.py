import shutil
from collections import Counter
from pathlib import Path

import pytest

from fedaoi.study.config import DataConfig, StudyConfig
from fedaoi.study.datasets import read_study_data
from fedaoi.study.plan import allocate_steps
from fedaoi.study.progress import RunProgress, seconds_left
from service.config import load_config
from tests.support.label_sets import divided
from tests.support.studies import planned, write_study

STUDIES = Path(__file__).parents[3] / "benchmarks" / "studies"


def names(boards):
    return {sample.image.name for sample in boards}


def test_arms_have_equal_steps_the_same_boards_and_one_test_set(tmp_path, boards):
    runs = planned(
        tmp_path,
        boards,
        seeds=2,
        partition={"kind": "overlap", "sites": 3, "size": 6, "shared": 2},
        training={"steps": 101, "rounds": 7, "site_steps": "by size"},
    )
    steps, trained = Counter(), {}
    for run in runs:
        steps[run.arm, run.seed] += run.steps
        trained.setdefault((run.arm, run.seed), set()).update(*map(names, run.sites.values()))
        assert names(run.test) == names(runs[0].test)
    assert list(steps.values()) == [101] * 6
    assert trained["local", 0] == trained["federated", 0] == trained["centralized", 0]
    assert trained["federated", 0] != trained["federated", 1]
    assert all(len(own) == 14 and not own & names(runs[0].test) for own in trained.values())
    rounds = [allocate_steps(n, runs[0].sites, runs[0].training) for n in runs[0].round_steps]
    assert sum(sum(shares.values()) for shares in rounds) == 101


def test_a_study_uses_the_sets_own_splits(tmp_path):
    config = DataConfig(path=str(divided(tmp_path, "train", "val", "test")))
    data = read_study_data(config, tmp_path, ["short"])
    assert names(data.train) == {"train0.jpg", "train1.jpg"}
    assert names(data.test) == {"test0.jpg", "test1.jpg"}


def test_runs_of_another_release_are_not_reused(tmp_path, boards, monkeypatch):
    before = {run.name for run in planned(tmp_path, boards)}
    monkeypatch.setattr("fedaoi.study.plan.version", lambda _: "99.0")
    assert before.isdisjoint(run.name for run in planned(tmp_path, boards))


def test_each_site_can_take_as_many_steps_as_the_pooled_run(tmp_path, boards):
    methods = [{"label": "shared"}, {"label": "each", "steps_per_site": "all"}]
    runs = planned(tmp_path, boards, arms=["federated", "centralized"], strategies=methods)
    assert [run.steps for run in runs] == [4, 8, 4]


def test_a_copy_of_a_test_board_is_not_trained_on(tmp_path, boards):
    copy = shutil.copytree(boards, tmp_path / "copy")
    (tmp_path / "test.txt").write_text("design01_00001\ndesign01_00002\n")
    shutil.copy(*(copy / "JPEGImages" / f"design01_0000{n}.jpg" for n in (1, 3)))
    (run,) = planned(tmp_path, copy, arms="centralized", data={"path": "copy", "test": "test.txt"})
    assert len(run.sites["all"]) == 21


def test_a_runs_folder_changes_with_whatever_changes_its_result(tmp_path, boards):
    def folders(**settings):
        return {run.arm: run.name for run in planned(tmp_path, boards, **settings)}

    first = folders()
    assert folders(title="Another") == first
    other = folders(strategies=[{"learning_rate": 0.001}])
    assert other["federated"] != first["federated"] and other["local"] == first["local"]
    other = folders(partition={"kind": "design"})
    assert other["local"] != first["local"] and other["centralized"] == first["centralized"]
    assert not set(folders(model={"start": "scratch"}).values()) & set(first.values())


def test_with_cameras_the_test_boards_are_shared_among_them(tmp_path, boards):
    run = planned(tmp_path, boards, partition={"kind": "camera"})[0]
    every = [*run.test, *run.sites["site-1"], *run.sites["site-2"]]
    assert len(names(every)) == 24 and all(tmp_path in one.image.parents for one in every)


def test_a_new_design_is_held_back_from_every_site(tmp_path, boards):
    arrival = {"round": 2, "site": 3, "designs": "design02", "boards": [4, 2]}
    runs = planned(tmp_path, boards, arms="federated", arrival=arrival, training={"rounds": 2})
    assert [(run.new_boards, run.inherited_steps) for run in runs] == [(0, 0), (2, 1500), (4, 1500)]
    assert {one.group for own in runs[2].sites.values() for one in own} == {"design01"}
    assert {one.group for one in runs[2].newcomer.boards} == {"design02"}
    assert names(runs[1].newcomer.boards) < names(runs[2].newcomer.boards)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"strategies": ["fedmagic"]}, "no strategy is called fedmagic"),
        ({"strategies": ["fedavg", "FedAvg"]}, "give one a label"),
        ({"strategies": [{"name": "fedprox", "options": {"nu": 1}}]}, "no setting nu"),
        ({"training": {"step": 5}}, "did you mean training.steps"),
        ({"training": {"steps": 3, "rounds": 2}}, "too few for 2 sites"),
        ({"model": {"architectures": ["yolo99"]}}, "yolo99 is not one of"),
        ({"partition": {"size": 10}}, "need 20, and there are 18"),
        ({"arrival": {"round": 3, "classes": "spur"}}, "past the last round"),
        ({"arrival": {"round": 2}}, "either classes or designs"),
        ({"arrival": {"round": 2, "classes": "dent"}}, "no class dent"),
        ({"arrival": {"round": 2, "classes": "spur"}}, "40 boards are asked for"),
        ({"data": {"path": "nowhere"}}, "nowhere"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(tmp_path, boards, fedaoi, settings, cause):
    study = write_study(tmp_path, boards, **settings)
    assert cause in fedaoi.run("study", study, "--out", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()


def test_options_replace_the_files_settings(tmp_path, boards, fedaoi):
    study = write_study(tmp_path, boards, strategies=["fedavg", {"label": "Mine"}])
    options = "--seeds 2 --steps 40 --arm federated --strategy mine --strategy scaffold --dry-run"
    plan = fedaoi.json("study", study, "--out", tmp_path / "out", *options.split())["runs"]
    assert [(line["run"], line["steps"]) for line in plan] == [
        (f"federated, {name}, seed {seed}", 40) for seed in (0, 1) for name in ("Mine", "scaffold")
    ]


def test_time_left_goes_by_each_architectures_pace():
    quick, slow = RunProgress("quick", 100, 50, 5), RunProgress("slow", 100, 10, 10)
    assert seconds_left([RunProgress("quick", 100, 0, 0)], 1) is None
    assert seconds_left([quick, RunProgress("quick", 100, 0, 0), slow], 1) == pytest.approx(105)
    assert seconds_left([quick, slow], 8) == pytest.approx(90)


def test_the_committed_studies_load():
    studies = {path.stem: load_config(path, StudyConfig) for path in STUDIES.glob("*.toml")}
    for name in ("setting-a", "two-classes"):
        assert studies[name].seeds == 1
        assert studies[name].strategies == StudyConfig.model_fields["strategies"].default


def test_setting_a_has_the_papers_sizes(tmp_path, shared_data, fedaoi):
    options = ["--out", tmp_path, "--data-root", shared_data, "--dry-run"]
    plan = fedaoi.json("study", STUDIES / "setting-a.toml", *options)
    assert [line["boards"] for line in plan["runs"]] == [[240, 240], [417], [240], [240]]
    assert plan["test_boards"] == 115
