"""`from fedaoi import ...`, as docs/python.md shows it."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import fedaoi
from boards.boxes import Boxes, iou
from tests.support.boards import board, starter
from tests.support.python import ROOT, manuals_program, run_python, write_example_pictures

EXAMPLES = manuals_program()
REPORT = """
import json, sys
results = [(each.verdict, each.defects.to_json()) for each in (inspection, compared, taught)]
print(json.dumps([results, compared.to_frame is None, taught.reference == reference.id]))
assert "torch" not in sys.modules
"""
SIZE_WH = (320, 256)


def test_the_manuals_examples_find_the_defects_without_torch(tmp_path, backbone):
    truth = write_example_pictures(tmp_path)
    printed = run_python("-c", EXAMPLES + REPORT, folder=tmp_path).splitlines()
    results, golden_unused, reference_used = json.loads(printed[-1])
    assert reference_used and not golden_unused
    for verdict, defects in results:
        assert verdict == "fail"
        assert iou(truth.xyxy, Boxes.from_json(defects).xyxy).max() > 0.5


def test_mypy_knows_every_name_and_accepts_the_examples(tmp_path):
    mistakes = "from fedaoi import Inspektor\nRecipe(scale='large')\n"
    everything = f"from fedaoi import {', '.join(fedaoi.__all__)}\n"
    (script := tmp_path / "example.py").write_text(mistakes + everything + EXAMPLES)
    command = [sys.executable, "-m", "mypy", "--disable-error-code=used-before-def", script]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r":(\d+): error.*\[(.*)\]", printed) == [
        ("1", "attr-defined"),
        ("2", "arg-type"),
    ], printed


def test_every_name_loads_and_no_other():
    assert all(getattr(fedaoi, name) for name in fedaoi.__all__)
    assert set(fedaoi.__all__) <= set(dir(fedaoi))
    with pytest.raises(ImportError, match="Inspektor"):
        from fedaoi import Inspektor  # noqa: F401


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: None, "not NoneType"),  # what cv2.imread gives for a missing file
        (lambda image: image[..., 0], "not uint8 of shape (256, 320)"),
        (lambda image: image / 255, "not float64"),
        (lambda image: image.astype(np.uint16) * 256, "not uint16"),
        (lambda image: image.transpose(2, 0, 1), "of shape (3, 256, 320)"),
        (lambda image: image[..., [0, 1, 2, 2]], "of shape (256, 320, 4)"),
    ],
)
def test_an_array_of_the_wrong_kind_is_an_error_that_says_so(spoil, cause):
    array = spoil(board(1, 0, SIZE_WH)[0])
    inspection = starter().inspect(array)
    assert inspection.verdict == "error" and cause in inspection.reason
    with pytest.raises(fedaoi.DataError, match=re.escape(cause)):
        fedaoi.Golden(array)
