"""Time from a verdict to its alert being painted on the operator's page, in Chromium.

python -m benchmarks.station_alert
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.station_rig import defective_boards, spread, station

OFFLINE = [
    f"--disable-{part}" for part in ("background-networking", "component-update", "sync", "quic")
]
# A task queued from an animation frame runs just after that frame is painted.
NOTE_PAINTS = """() => {
  window.painted = {};
  new MutationObserver(() => {
    const uid = document.querySelector(".alert")?.dataset.uid;
    requestAnimationFrame(() => setTimeout(() => (window.painted[uid] ??= Date.now())));
  }).observe(document.getElementById("alerts"), { childList: true });
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=100)
    options = parser.parse_args()
    files = [data for data, _ in defective_boards(6, (1536, 800))]
    with (
        tempfile.TemporaryDirectory() as folder,
        station(Path(folder)) as (agent, http),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(agent.url)
        page.get_by_text("Waiting for the first board").wait_for()
        page.evaluate(NOTE_PAINTS)
        decided = {}
        for number in range(options.boards):
            board = http.post("/api/inspect", content=files[number % len(files)]).json()
            if board["verdict"] != "pass":
                decided[board["uid"]] = 1000 * board["time"]
            time.sleep(0.4)
        painted = page.evaluate("window.painted")
        browser.close()
    if not decided or decided.keys() - painted.keys():
        raise SystemExit("no board failed, or an alert was never painted")
    print(json.dumps(spread([painted[uid] - at for uid, at in decided.items()]), indent=2))


if __name__ == "__main__":
    main()
