"""A station's peak memory while it exports and imports a taught product of large pictures.

python -m benchmarks.product_file
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from benchmarks.station_rig import peak_mb, station_process
from boards.images import encode_image
from boards.synthetic import Design, Look, render
from rig.daemon import Daemon
from rig.mosquitto import wait_for

_PICTURES = 15
_SIZE_WH = 6400, 5120
_TEACHING = "/api/products/default/teaching"


def _station(folder: Path) -> closing[Daemon]:
    return closing(station_process(folder, learning={"enabled": False}))


def _export(station: Daemon, path: Path) -> None:
    with station.http.stream("GET", "/api/products/default/file") as reply, path.open("wb") as file:
        file.writelines(reply.raise_for_status().iter_bytes())


def main() -> None:
    with TemporaryDirectory() as scratch:
        first, path = Path(scratch, "first"), Path(scratch, "product.zip")
        with _station(first) as station:
            station.http.put("/api/products/default", json={"scale": 0.25}).raise_for_status()
            for seed in range(_PICTURES):
                picture = cv2.resize(
                    render(Design.random(1, (1600, 1280)), Look.random(1), seed)[0], _SIZE_WH
                ).astype("uint8")
                route = f"/api/products/default/good-boards?file_name={seed}.bmp"
                station.http.put(route, content=encode_image(picture, ".bmp")).raise_for_status()
            station.http.put("/api/products/other", json={}).raise_for_status()
            wait_for(lambda: station.get(_TEACHING)["state"] == "taught", 3600)
        # Started again, so that the peak is not that of adding the pictures.
        with _station(first) as station, ThreadPoolExecutor(1) as reader:
            figures = {"megapixels": picture.size / 3e6, "idle_mb": peak_mb(station.process.pid)}
            exporting, changeovers = reader.submit(_export, station, path), []
            while not exporting.done():
                reply = station.http.post("/api/products/other/activate").raise_for_status()
                changeovers.append(reply.elapsed.total_seconds())
                time.sleep(0.1)
            exporting.result()
            figures |= {
                "file_mb": round(path.stat().st_size / 1e6),
                "export_peak_mb": peak_mb(station.process.pid),
                "slowest_changeover_s": round(max(changeovers), 2),
            }
        with _station(Path(scratch, "sister")) as station, path.open("rb") as file:
            station.http.put("/api/product-file?replace=true", content=file).raise_for_status()
            imported = station.get(_TEACHING)["good_boards"]
            figures |= {
                "import_peak_mb": peak_mb(station.process.pid),
                "imported_pictures": len(imported),
            }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
