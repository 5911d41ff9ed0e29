"""Peak memory of inspecting and of training, and how inspection time grows with pixels.

python -m benchmarks.memory
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from benchmarks.support.commands import fedaoi, public_data

# A child starts with its parent's peak memory, so large pictures are made in another process.
_MOSAIC = """
import sys, cv2, numpy
side = int(sys.argv[2])
photo = cv2.imread(sys.argv[1])
copies = side // photo.shape[0] + 1, side // photo.shape[1] + 1, 1
cv2.imwrite(sys.argv[3], numpy.tile(photo, copies)[:side, :side])
"""


def main(training: bool = True) -> None:
    data = public_data()
    for scale in (0.5, 1):
        done = fedaoi("inspect", data / "full-size", "--scale", scale, "--json", codes=(0, 1))
        print(json.dumps({"inspect": "full-size", "scale": scale, "peak_mb": done.peak_mb}))
    with tempfile.TemporaryDirectory() as scratch:
        for side in (1600, 3200, 5000, 7100, 10_000):
            _time_mosaic(data / "hripcb" / "PCB_USED" / "01.JPG", side, Path(scratch) / "big.jpg")
        if training:
            _train_on_ten_copies(data / "hripcb", Path(scratch))


def _time_mosaic(photo: Path, side: int, path: Path) -> None:
    subprocess.run([sys.executable, "-c", _MOSAIC, photo, str(side), path], check=True)
    done = fedaoi("inspect", path, path, path, "--json", codes=(0, 1))
    least = min(json.loads(line)["milliseconds"] for line in done.output.splitlines())
    megapixels = side * side / 1e6
    row = {"megapixels": megapixels, "ms": least, "ms_a_megapixel": round(least / megapixels, 1)}
    print(json.dumps({**row, "peak_mb": done.peak_mb}))


def _train_on_ten_copies(hripcb: Path, scratch: Path) -> None:
    for folder in ("images", "Annotations"):
        (scratch / "data" / folder).mkdir(parents=True)
    images = sorted((hripcb / "images").rglob("*.jpg"))
    for copy in range(10):
        for image in images:
            name = f"{image.stem}_{copy}"
            shutil.copyfile(image, scratch / "data" / "images" / f"{name}.jpg")
            labels = (hripcb / "Annotations" / image.parent.name / f"{image.stem}.xml").read_text()
            target = scratch / "data" / "Annotations" / f"{name}.xml"
            target.write_text(labels.replace(image.stem, name))
    done = fedaoi("train", scratch / "data", "--out", scratch / "model", "--steps", 1000)
    print(json.dumps({"train": 10 * len(images), "peak_mb": done.peak_mb}))


if __name__ == "__main__":
    typer.run(main)
