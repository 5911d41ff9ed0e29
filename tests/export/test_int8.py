import shutil

import onnx
import pytest

from export import int8
from export.int8 import add_int8, judge
from export.packed_stem import pack_stem
from models.evaluation.samples import count_samples
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from models.runtimes import open_runtime
from tests.support.boards import board, write_samples


@pytest.mark.parametrize(
    ("speed_up", "int8_map50", "used"), [(1.5, 0.895, True), (1.5, 0.885, False), (1.0, 0.9, False)]
)
def test_int8_must_be_faster_and_within_a_point(speed_up, int8_map50, used):
    assert judge(speed_up, 0.9, int8_map50).used is used


def test_int8_files_are_listed_and_run_only_once_they_pass(tmp_path, monkeypatch):
    samples = write_samples(tmp_path, 8, with_golden=True)
    folder = ModelFolder.open(shutil.copytree(STARTER, tmp_path / "model"))
    # Which is faster depends on the processor, and 40 defects measure mAP50 only roughly.
    monkeypatch.setattr(int8, "_MIN_SPEED_UP", 0)
    monkeypatch.setattr(int8, "MAX_LOSS", 0.08)
    assert add_int8(folder, samples).used
    folder = ModelFolder.open(folder.path)
    assert {"model.int8.onnx", "golden.int8.onnx"} <= set(folder.manifest.hashes)
    quantised, exact = (
        count_samples(Inspector(folder, 1, int8=on), samples) for on in (True, False)
    )
    assert quantised != exact
    assert quantised.map50 > 0.7

    monkeypatch.setattr(int8, "_MIN_SPEED_UP", 1000)
    assert not add_int8(folder, samples).used
    assert not [name for name in ModelFolder.open(folder.path).manifest.hashes if "int8" in name]
    assert not list(folder.path.glob("*.int8.onnx"))


@pytest.mark.parametrize("name", ["model.onnx", "golden.onnx"])
def test_a_packed_stem_computes_the_same_away_from_the_padded_edge(tmp_path, name):
    image, golden = board()[0][:256, :256].copy(), None
    if name == "golden.onnx":
        golden = image.copy()
        golden[200:220, 200:210], golden[170:180, 220:240] = 255, 0
    model = onnx.load(STARTER / name)
    assert pack_stem(model)
    onnx.save(model, tmp_path / name)
    plain, packed = (
        open_runtime(folder / name, threads=1).run(image, golden, -1)[1].reshape(32, 32, -1)
        for folder in (STARTER, tmp_path)
    )
    assert plain[18:, 18:].max() > 0.01
    assert packed[18:, 18:] == pytest.approx(plain[18:, 18:], rel=0.01, abs=1e-6)


def test_too_few_defects_prove_nothing(tmp_path):
    folder = ModelFolder.open(shutil.copytree(STARTER, tmp_path / "model"))
    report = add_int8(folder, write_samples(tmp_path, 1))
    assert not report.used
    assert "at least 10" in report.reason
