"""By default, no picture is both learnt from and scored."""

import json
import shutil

import pytest

from boards.dataset import read_dataset
from boards.errors import DataError
from boards.formats.entries import Purpose
from fileio.hashing import file_hash
from models.evaluation.training_pictures import write_training_pictures
from models.folder import STARTER
from tests.support.data_commands import Command
from tests.support.label_sets import divided, put


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)


def folders_read(root, purpose):
    return {sample.image.parent.name for sample in read_dataset(root, purpose=purpose).samples}


@pytest.mark.parametrize(
    ("folders", "training", "site_data", "scoring"),
    [
        ("train valid test", "train", "train valid", "test"),
        ("train val", "train", "train val", "val"),
        ("more test", "more", "more", "test"),
        ("train", "train", "train", "train"),
        ("a b", "a b", "a b", "a b"),
    ],
)
def test_the_purpose_picks_the_sets_own_split(tmp_path, folders, training, site_data, scoring):
    divided(tmp_path, *folders.split())
    found = [folders_read(tmp_path, purpose) for purpose in Purpose]
    assert found == [set(one.split()) for one in (training, site_data, scoring)]


def test_a_val_that_repeats_the_training_images_holds_nothing_out(tmp_path):
    put(divided(tmp_path, "a") / "data.yaml", "train: images/a\nval: images/a\nnames: [short]\n")
    assert folders_read(tmp_path, Purpose.TRAINING) == {"a"}
    assert "no test or val split" in read_dataset(tmp_path, purpose=Purpose.SCORING).problems[0]


def test_a_test_split_alone_is_not_trained_on(tmp_path):
    with pytest.raises(DataError, match="give --split all"):
        folders_read(divided(tmp_path, "test"), Purpose.TRAINING)


def test_the_commands_use_the_sets_own_splits(fedaoi, tmp_path):
    data = divided(tmp_path / "data", "train", "val", "test")
    said = fedaoi.run("evaluate", data, "--json")
    assert json.loads(said.out)["images"] == 2 and "4 images of other splits" in said.err
    assert fedaoi.json("evaluate", data, "--split", "all")["images"] == 6
    assert fedaoi.json("qualify", data)["defective"] == 2
    sites = fedaoi.json("data", "partition", data, "--out", tmp_path / "sites")["sites"]
    assert {name.split("/")[1] for site in sites for name in site["images"]} == {"train", "val"}
    config = put(
        tmp_path / "agent.toml", 'name = "a"\nstate_dir = "state"\n[storage]\nmin_free_mb = 10\n'
    )
    assert fedaoi.json("labels", "import", data, "--config", config)["added"] == 4


def test_a_models_training_pictures_are_not_scored_under_any_name(fedaoi, tmp_path):
    data, model = divided(tmp_path / "data", "a"), shutil.copytree(STARTER, tmp_path / "model")
    first, second = sorted((data / "images/a").iterdir())
    write_training_pictures(model, [file_hash(first)])
    assert fedaoi.json("evaluate", data, "--model", model)["images"] == 1
    left_out = fedaoi.json("qualify", data, "--model", model)["left_out"]
    assert left_out == [{"image": "images/a/a0.jpg", "why": "training"}]

    write_training_pictures(model, map(file_hash, (first, second)))
    assert "trained on 2 of these 2" in fedaoi.run("evaluate", data, "--model", model, code=2).err
    said = fedaoi.run("evaluate", data, "--model", model, "--split", "all", "--json")
    assert json.loads(said.out)["images"] == 2 and "better than on new boards" in said.err
