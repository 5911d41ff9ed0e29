"""Time and memory to read a labelled set, as it grows to 100,000 images.

    python -m benchmarks.read_labels [--images N] [--formats yolo,coco,voc]

Every image is a link to one of a few 12-megapixel JPEGs. Decoding one takes far longer than the
time per image below, and holding one takes 36 MB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from boards.dataset import read_dataset
from boards.images import encode_image

WIDTH, HEIGHT = 4000, 3000
BOXES = [(400 + 700 * step, 300 + 500 * step, 64, 48) for step in range(4)]
LINKS_PER_FILE = 30_000
"""File systems limit the links to one file."""


def write_images(root: Path, count: int) -> None:
    photo = encode_image(np.full((HEIGHT, WIDTH, 3), 90, np.uint8))
    (root / "images").mkdir(parents=True)
    for number in range(count):
        path = root / f"images/{number}.jpg"
        if number % LINKS_PER_FILE:
            path.hardlink_to(root / f"images/{number - number % LINKS_PER_FILE}.jpg")
        else:
            path.write_bytes(photo)


def write_yolo(labels: Path, count: int) -> None:
    rows = "".join(f"0 {x / WIDTH} {y / HEIGHT} {w / WIDTH} {h / HEIGHT}\n" for x, y, w, h in BOXES)
    (labels / "classes.txt").write_text("spur")
    for number in range(count):
        (labels / f"{number}.txt").write_text(rows)


def write_voc(labels: Path, count: int) -> None:
    objects = "".join(
        f"<object><name>spur</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
        for x, y, w, h in BOXES
    )
    for number in range(count):
        (labels / f"{number}.xml").write_text(f"<annotation>\n{objects}</annotation>")


def write_coco(labels: Path, count: int) -> None:
    document = {
        "categories": [{"id": 1, "name": "spur"}],
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)],
        "annotations": [
            {"image_id": number, "category_id": 1, "bbox": box}
            for number in range(count)
            for box in BOXES
        ],
    }
    (labels / "instances.json").write_text(json.dumps(document))


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "yolo": write_yolo,
    "coco": write_coco,
    "voc": write_voc,
}


def read_once(root: Path) -> None:
    """Runs in a process of its own, so that the peak memory is this reading's."""
    start = time.perf_counter()
    dataset = read_dataset(root)
    seconds = time.perf_counter() - start
    boxes = sum(len(sample.boxes) for sample in dataset.samples)
    status = Path("/proc/self/status").read_text()
    peak_kb = int(status.partition("VmHWM:")[2].split()[0])
    print(json.dumps([len(dataset.samples), boxes, seconds, peak_kb / 1000]))


def measure(kind: str, count: int) -> None:
    with tempfile.TemporaryDirectory(prefix="fedaoi-benchmark-") as folder:
        write_images(Path(folder), count)
        Path(folder, "labels").mkdir()
        WRITERS[kind](Path(folder, "labels"), count)
        command = [sys.executable, "-P", __file__, "--read", folder]
        images, boxes, seconds, megabytes = json.loads(subprocess.check_output(command))
    if (images, boxes) != (count, count * len(BOXES)):
        sys.exit(f"{kind}: read {images} images and {boxes} boxes from a set of {count} images")
    each = seconds / count * 1e6
    print(f"| {kind} | {count:,} | {seconds:.1f} | {each:.0f} | {megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--formats", default=",".join(WRITERS))
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        read_once(options.read)
        return
    print("| Format | Images | Seconds | Microseconds an image | Peak memory, MB |")
    print("|---|---|---|---|---|")
    for kind in options.formats.split(","):
        for count in (options.images // 10, options.images):
            measure(kind, count)


if __name__ == "__main__":
    main()
