"""A station's peak memory while it exports and imports a product of large pictures.

python -m benchmarks.product_file
"""

import json
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.rig.daemon import Daemon
from benchmarks.rig.deployment import Deployment
from benchmarks.rig.line import clean_board
from benchmarks.rig.mosquitto import free_port
from boards.images import decode_image, encode_image

_PICTURES = 15
_TILES = 20, 20, 1


@contextmanager
def _station(folder: Path) -> Iterator[Daemon]:
    """It has no pretrained weights, so that no teaching runs beside what is measured."""
    settings = {
        "name": "line",
        "state_dir": folder / "state",
        "web": {"port": free_port()},
        "inspection": {"backbone": folder / "nowhere"},
        "learning": {"enabled": False},
    }
    with closing(Daemon(Deployment(folder, 0), "agent", settings)) as station:
        station.http.timeout = 600
        station.get("/api/status")
        yield station


def _peak_mb(station: Daemon) -> int:
    status = Path(f"/proc/{station.process.pid}/status").read_text()
    return round(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6)


def _export(station: Daemon, path: Path) -> None:
    with station.http.stream("GET", "/api/products/default/file") as reply, path.open("wb") as file:
        file.writelines(reply.raise_for_status().iter_bytes())


def main() -> None:
    with TemporaryDirectory() as scratch:
        first, path = Path(scratch, "first"), Path(scratch, "product.zip")
        with _station(first) as station:
            for seed in range(_PICTURES):
                picture = np.tile(decode_image(clean_board(seed), "board"), _TILES)
                route = f"/api/products/default/good-boards?file_name={seed}.bmp"
                station.http.put(route, content=encode_image(picture, ".bmp")).raise_for_status()
            station.http.put("/api/products/other", json={}).raise_for_status()
        # Started again, so that the peak is not that of adding the pictures.
        with _station(first) as station, ThreadPoolExecutor(1) as reader:
            figures = {"megapixels": picture.size / 3e6, "idle_mb": _peak_mb(station)}
            exporting, changeovers = reader.submit(_export, station, path), []
            while not exporting.done():
                reply = station.http.post("/api/products/other/activate").raise_for_status()
                changeovers.append(reply.elapsed.total_seconds())
                time.sleep(0.1)
            exporting.result()
            figures |= {
                "file_mb": round(path.stat().st_size / 1e6),
                "export_peak_mb": _peak_mb(station),
                "slowest_changeover_s": round(max(changeovers), 2),
            }
        with _station(Path(scratch, "sister")) as station, path.open("rb") as file:
            station.http.put("/api/product-file?replace=true", content=file).raise_for_status()
            imported = station.get("/api/products/default/teaching")["good_boards"]
            figures |= {"import_peak_mb": _peak_mb(station), "imported_pictures": len(imported)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
