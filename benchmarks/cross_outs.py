"""Whether a real station skips crossed-out boards, and only those. Prints lines of JSON.

python -m benchmarks.cross_outs
"""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.station_rig import station, teach_at
from benchmarks.support.commands import public_data
from boards.images import Image, encode_image, read_image
from boards.synthetic.panel import crossed_out, panel_of

_TAUGHT_FROM = 16


def _panels(parts: Sequence[Image]) -> list[Image]:
    return [panel_of(parts[first : first + 4], 2, gap=24)[0] for first in range(0, len(parts), 4)]


def _verdicts(http: httpx.Client, parts: Sequence[Image]) -> Counter[str]:
    replies = (http.post("/api/inspect", content=encode_image(one)) for one in _panels(parts))
    return Counter(board["verdict"] for reply in replies for board in reply.json()["boards"])


def main() -> None:
    """Panels of 2x2 parts from MVTec AD's transistor, before and after teaching."""
    folder = public_data() / "transistor"
    paths = sorted(folder.glob("test/*/*.jpg"))
    good = [read_image(path) for path in paths if path.parent.name == "good"]
    faulty = [read_image(path) for path in paths if path.parent.name != "good"]
    taught = [read_image(path) for path in sorted(folder.glob("train/good/*"))[:_TAUGHT_FROM]]
    one_crossed = [
        part
        for seed, first in enumerate(good)
        for part in (
            crossed_out(first, seed),
            *(taught[(seed + n) % len(taught)] for n in range(3)),
        )
    ]
    cases = {"faulty": faulty, "good": good, "one crossed out on each panel": one_crossed}
    with (
        TemporaryDirectory(prefix="fedaoi-") as state,
        station(Path(state), learning={"enabled": False}) as (_, http),
    ):
        picture, boxes = panel_of(taught[:4], 2, gap=24)
        route = "/api/products/default/panel"
        http.put(f"{route}/picture", content=encode_image(picture)).raise_for_status()
        http.put(route, json={"positions": [{"xyxy": box} for box in boxes]}).raise_for_status()
        for is_taught in (False, True):
            if is_taught:
                teach_at(http, "default", map(encode_image, _panels(taught)))
            for case, parts in cases.items():
                print(json.dumps({"taught": is_taught, "parts": case, **_verdicts(http, parts)}))


if __name__ == "__main__":
    main()
