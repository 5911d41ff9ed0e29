"""A tiny labelled set, and studies of it."""

import tomli_w

from boards.dataset import LabelledSet
from boards.formats.entries import Format
from boards.formats.writing.folder import write_set
from boards.synthetic_set import SyntheticSpec, synthesise
from fedaoi.study.config import StudyConfig
from fedaoi.study.datasets import partition_data, read_study_data
from fedaoi.study.plan import plan_runs
from service.config import load_config

CLASSES = ("short", "spur", "open_circuit")


def write_boards(folder):
    """24 boards of 2 designs, each with one defect."""
    order = SyntheticSpec(24, 2, most_defects=1, clean_share=0, size_wh=(256, 256), classes=CLASSES)
    write_set(LabelledSet(tuple(synthesise(order, folder)), CLASSES), folder / "set", Format.VOC)
    return folder / "set"


def write_study(folder, boards, **settings):
    defaults = {
        "data": {"path": str(boards), "test_share": 0.25},
        "training": {"steps": 4, "rounds": 2, "curve_points": 1},
    }
    (path := folder / "study.toml").write_text(tomli_w.dumps(defaults | settings))
    return path


def planned(folder, boards, **settings):
    config = load_config(write_study(folder, boards, **settings), StudyConfig)
    data = read_study_data(config.data, folder, CLASSES)
    splits = [partition_data(data, config, seed, folder) for seed in range(config.seeds)]
    return plan_runs(config, data, splits)
