import json
import shutil

import pytest

from models.errors import ModelError
from models.folder import STARTER, ModelFolder


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "model")


@pytest.mark.parametrize("name", ["weights.safetensors", "model.onnx", "golden.onnx"])
def test_a_damaged_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-1])
    with pytest.raises(ModelError, match=f"{name}: damaged"):
        ModelFolder.open(copy)
    (copy / name).unlink()
    with pytest.raises(ModelError, match=f"{name}: No such file"):
        ModelFolder.open(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 4}, "needs a newer fedaoi"),
        ({"thresholds": {}}, "no threshold for missing_hole"),
        ({"thresholds": {"spur": 30}}, "spur"),
        ({"scale": 0}, "scale"),
        ({"hashes": {"../secret": "0"}}, "hashes"),
    ],
)
def test_a_bad_manifest_names_its_fault(copy, change, cause):
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | change))
    with pytest.raises(ModelError, match=cause):
        ModelFolder.open(copy)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_opens(copy, encoding):
    text = (copy / "manifest.json").read_text()
    (copy / "manifest.json").write_text(text, encoding, newline="\r\n")
    assert ModelFolder.open(copy).manifest == ModelFolder.open(STARTER).manifest


def test_new_thresholds_are_kept_and_leave_the_id(copy):
    before = ModelFolder.open(copy)
    before.with_thresholds({"spur": 0.77})
    after = ModelFolder.open(copy).manifest
    assert after.thresholds == {**before.manifest.thresholds, "spur": 0.77}
    assert after.id == before.manifest.id
