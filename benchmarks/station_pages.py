"""How long each page's requests take with a million boards stored.

The boards span 90 days and three products. One in ten fails, one in fifty is labelled, and no
alert or queued board is ever cleared otherwise, which is the worst case for those lists.

python -m benchmarks.station_pages
"""

import argparse
import json
import random
import sqlite3
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from agent.board import Board
from agent.store import Store
from agent.store.boards import record_board
from agent.store.label_rows import Label
from agent.store.products import Product
from benchmarks.station_rig import defective_boards, station
from boards.boxes import Boxes
from boards.samples import STARTER_CLASSES

DAY = 86_400
DAYS = 90
PRODUCTS = ("default", "mk2", "mk3")
CLASS_SHARES = (30, 25, 20, 12, 8, 4, 1)
REPEATS = 10


def made_up_board(rng: random.Random, number: int, when: float, image: str) -> Board:
    calls = rng.choice((1, 1, 2, 3)) if rng.random() < 0.1 else 0
    corners = [(rng.uniform(0, 1500), rng.uniform(0, 760)) for _ in range(calls)]
    labels = rng.choices(STARTER_CLASSES, CLASS_SHARES, k=calls)
    sampled = not calls and rng.random() < 0.05
    return Board(
        uuid.uuid4().hex,
        when,
        "fail" if calls else "pass",
        serial=f"SN00-{number:06}",
        product=PRODUCTS[number // 500 % len(PRODUCTS)],
        defects=Boxes.of([(x, y, x + 32, y + 32) for x, y in corners], labels),
        model="model-00",
        thresholds=dict.fromkeys(STARTER_CLASSES, 0.35),
        width=1536,
        height=800,
        sampled=sampled,
        priority=rng.random() if calls or sampled else None,
        image=image,
        image_hash=uuid.uuid4().hex,
    )


def fill(store: Store, per_day: int) -> None:
    """One day of boards goes through the station's own code; SQL copies it to the other days."""
    rng, start = random.Random(0), time.time() - DAYS * DAY
    image = store.images.add("shared", defective_boards(1, (1536, 800))[0][0])
    for name in PRODUCTS:
        store.products.save(Product(name))
    with store.database.write() as connection:
        boards = [
            record_board(connection, made_up_board(rng, n, start + n * DAY / per_day, image))
            for n in range(per_day)
        ]
    queued = [board for board in boards if board.priority is not None]
    for board in rng.sample(queued, per_day // 50):
        store.labels.save(board, Label("benchmark script", board.time, board.defects), 0)
    with store.database.write() as connection:
        connection.execute("PRAGMA defer_foreign_keys = ON")
        copy_days(connection, per_day, per_day // 50)


def copy_days(connection: sqlite3.Connection, boards: int, labels: int) -> None:
    shifted = {
        "id": f"id + day * {boards}",
        "board_id": f"board_id + day * {boards}",
        "revision": f"iif(revision, revision + day * {labels}, 0)",
        "time": f"time + day * {DAY}",
        "slot": f"slot + day * {DAY}",
        "serial": "printf('SN%02d', day) || substr(serial, 5)",
        "model": "printf('model-%02d', day / 3)",
    }
    days = f"WITH RECURSIVE days(day) AS (SELECT 1 UNION SELECT day + 1 FROM days LIMIT {DAYS - 1})"
    for table in (
        "boards",
        "calls",
        "alerts",
        "labels",
        "labelled_boxes",
        "reviews",
        "board_tallies",
        "class_tallies",
    ):
        columns = [row["name"] for row in connection.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(shifted.get(column, column) for column in columns)
        connection.execute(
            f"{days} INSERT OR IGNORE INTO {table} SELECT {values} FROM days CROSS JOIN {table}"
        )


def requests(last_id: int) -> list[str]:
    long_ago, everything = int(time.time() - 80 * DAY), f"hours={24 * DAYS}"
    searches = [
        *("", "offset=5000", "serial=SN", "serial=SN03-0000", "serial=nothing"),
        *("verdict=fail", "verdict=error", "label=pin_hole", "label=pin_hole&product=mk2"),
        *("product=default&verdict=error", "serial=SN&verdict=error", "serial=SN&label=pin_hole"),
        *(f"until={long_ago}", f"until={long_ago}&label=spur", f"until={long_ago}&serial=SN"),
        *("serial=SN&label=large_fault", "serial=SN&product=mk3", "label=spur&verdict=pass"),
    ]
    return [
        *("/", "/label", "/boards", "/quality", "/products", "/metrics", "/healthz"),
        *("/api/status", "/api/alerts", "/api/queue", "/api/products"),
        *("/api/products/default/scale", "/api/products/unused/scale"),
        *(f"/api/boards/{last_id}{part}" for part in ("", "/image", "/image?side=1280")),
        *(f"/api/boards?{search}" for search in searches),
        *(
            f"/api/quality?{query}"
            for query in ("hours=24", everything, f"{everything}&product=mk2")
        ),
        *(f"/api/quality/heat?{everything}{query}" for query in ("", "&label=pin_hole")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=1_000_000)
    per_day = -(-parser.parse_args().boards // DAYS)
    keep_all = {"keep_passed_images_days": 365, "keep_failed_images_days": 365, "min_free_mb": 0}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Store(folder)) as store:
            fill(store, per_day)
            stored = store.database.value("SELECT count(*) FROM boards")
        worst = {}
        with station(folder, storage=keep_all, learning={"enabled": False}) as (_, http):
            for path in requests(stored):
                replies = [http.get(path).raise_for_status() for _ in range(REPEATS)]
                worst[path] = round(1000 * max(r.elapsed.total_seconds() for r in replies), 1)
        megabytes = round((folder / "station.db").stat().st_size / 1e6)
    result = {
        "boards": stored,
        "database_mb": megabytes,
        "slowest_ms": max(worst.values()),
        f"worst_of_{REPEATS}_ms": dict(sorted(worst.items(), key=lambda item: -item[1])),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
