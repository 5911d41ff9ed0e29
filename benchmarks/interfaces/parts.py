"""Each part yields the titles of its rows, each with its milliseconds."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from asyncua import ua
from asyncua.sync import Client
from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from agent.store.references import reference_path
from benchmarks.interfaces.products import Product
from benchmarks.station_rig import (
    milliseconds_until,
    read_register,
    station,
    station_process,
    teach_at,
    upload,
    write_video,
)
from benchmarks.support.commands import fedaoi
from boards.images import decode_image
from models.reference import Reference
from models.reference.storage import encode
from rig.daemon import Daemon
from rig.mosquitto import free_port, wait_for

Rows = Iterator[tuple[str, Sequence[float]]]
_PRODUCTS, _REFERENCE_FILES = 200, 6
_ROUND_STEPS = 100
_FRAMES_A_SECOND = 10
_SETTLE_FRAMES = 2
"""A trigger waits this long for the last board to be recorded, as an upload does."""


def commands(product: Product, scratch: Path, runs: int) -> Rows:
    """Each command starts a process of its own."""
    bad = [data for data, _ in product.defective]
    for name, files in (
        ("taught", product.taught),
        ("known/good", product.good),
        ("known/bad", bad),
    ):
        (scratch / name).mkdir(parents=True)
        for number, data in enumerate(files):
            (scratch / name / f"{number}.jpg").write_bytes(data)
    golden = "--golden", scratch / "reference"
    run = partial(fedaoi, codes=(0, 1))
    yield (
        "`fedaoi teach`, 8 or 9 boards",
        [_ms(run, "teach", scratch / "taught", "--out", golden[1])],
    )
    picture = scratch / "known/good/0.jpg"
    yield (
        "`fedaoi inspect`, one picture",
        [_ms(run, "inspect", picture, *golden) for _ in range(runs)],
    )
    report = "--report", scratch / "proof"
    yield "`fedaoi qualify`, 12 boards", [_ms(run, "qualify", scratch / "known", *golden, *report)]


def running_station(product: Product, scratch: Path, runs: int) -> Rows:
    """A station as a process of its own, which is then started again with each camera."""
    with closing(station_process(scratch, opcua={"port": free_port()})) as daemon:
        http = daemon.http
        yield "Teaching at a station", [_ms(teach_at, http, "default", product.taught)]
        yield "An upload", [_ms(upload, http, data) for data in islice(cycle(product.good), runs)]
        yield "Exporting a product", [_ms(_export, http, file := scratch / "product.zip")]
        yield "Importing it", [_ms(_import, http, file)]
        (backups := scratch / "backups").mkdir()
        yield "`fedaoi backup`", [_ms(fedaoi, "backup", backups, "--config", daemon.config)]
        yield from _triggers(daemon, product, scratch / "still.avi", runs)
        yield from _video(daemon, product, scratch / "belt.avi")


def _export(http: httpx.Client, file: Path) -> None:
    file.write_bytes(http.get("/api/products/default/file").raise_for_status().content)


def _import(http: httpx.Client, file: Path) -> None:
    reply = http.put("/api/product-file?name=imported", content=file.read_bytes())
    if reply.is_error:
        raise SystemExit(f"the product was not imported: {reply.text}")


def _restart(daemon: Daemon, video: Path, trigger: str) -> int:
    """With this video as its camera. Returns the id of the last board before that."""
    last: int = max(board["id"] for board in daemon.get("/api/boards")["boards"])
    daemon.terminate()
    daemon.settings["source"] = {"kind": "video", "path": video, "trigger": trigger}
    daemon.start()
    daemon.get("/api/status")
    return last


def _triggers(daemon: Daemon, product: Product, video: Path, runs: int) -> Rows:
    """The times include `source.delay_seconds` and the wait for the next frame.

    A trigger that followed the last answer at once would fall into step with the frames, so each
    is put off by another share of the time between two.
    """
    frame = decode_image(product.good[0], "good")
    write_video(video, [frame] * (10 + 4 * runs) * _FRAMES_A_SECOND, _FRAMES_A_SECOND)
    last = _restart(daemon, video, "request")
    with (
        ModbusTcpClient("127.0.0.1", port=daemon.settings["modbus"]["port"]) as plc,
        Client(f"opc.tcp://127.0.0.1:{daemon.settings['opcua']['port']}") as client,
    ):
        wait_for(lambda: read_register(plc, Register.READY))
        trigger, answered = map(
            client.get_node, ("ns=2;s=Inputs.Trigger", "ns=2;s=Signals.AnsweredTrigger")
        )

        def out_of_step(number: int) -> None:
            time.sleep((_SETTLE_FRAMES + number / runs % 1) / _FRAMES_A_SECOND)

        def by_modbus(number: int) -> float:
            out_of_step(number)
            plc.write_register(Register.TRIGGER, number)
            return milliseconds_until(
                partial(read_register, plc, Register.ANSWERED_TRIGGER), number
            )

        def by_opcua(number: int) -> float:
            out_of_step(number)
            trigger.write_value(ua.Variant(number, ua.VariantType.UInt16))
            return milliseconds_until(answered.read_value, number)

        yield "A Modbus trigger", [by_modbus(1 + run) for run in range(runs)]
        yield "An OPC UA trigger", [by_opcua(1 + runs + run) for run in range(runs)]
    _inspected(daemon, last, 2 * runs)


def _video(daemon: Daemon, product: Product, video: Path) -> Rows:
    boards = [decode_image(data, "good") for data in product.good[:4]]
    shown = [one for board in boards for one in (np.full_like(board, 60), board)]
    write_video(video, [one for one in shown for _ in range(_FRAMES_A_SECOND)], _FRAMES_A_SECOND)
    last = _restart(daemon, video, "motion")
    yield "A board at rest in a video", _inspected(daemon, last, len(boards))


def _inspected(daemon: Daemon, last: int, count: int) -> list[float]:
    """Wait for so many boards after the `last`, and give the milliseconds that each took."""

    def all_of_them() -> list[dict[str, Any]]:
        boards = [one for one in daemon.get("/api/boards")["boards"] if one["id"] > last]
        return boards if len(boards) >= count else []

    boards = wait_for(all_of_them, 60)
    if reasons := [board["reason"] for board in boards if board["verdict"] == "error"]:
        raise SystemExit(f"a board was not inspected: {reasons[0]}")
    return [board["milliseconds"] for board in boards]


def changeover(product: Product, scratch: Path, runs: int) -> Rows:
    """Among 200 products, which share more references than stay loaded."""
    with station(scratch) as (agent, http):
        running = agent.station
        teach_at(http, "default", product.taught)
        running.teacher.stop()  # it would withdraw the references of copies with no good boards
        taught = running.products.get("default")
        known = Reference.open(reference_path(scratch, str(taught.reference))).data
        copies = [f"{number:012x}" for number in range(_REFERENCE_FILES)]
        for copy in copies:
            reference_path(scratch, copy).write_bytes(encode(replace(known, id=copy)))
        for number, copy in zip(range(1, _PRODUCTS), cycle(copies)):
            running.products.save(replace(taught, name=f"p{number}", reference=copy))
        unseen = (f"p{number}" for number in range(1, _PRODUCTS))

        def announced(name: str) -> None:
            running.handshake.write(product=name)
            time.sleep(1)

        ways: dict[str, Callable[[str], object]] = {
            "by hand": lambda name: http.post(f"/api/products/{name}/activate").raise_for_status(),
            "by the PLC a second ahead": announced,
            "with the board": lambda _: None,
        }
        for way, change in ways.items():
            times = []
            for name in islice(unseen, runs):
                change(name)
                times.append(_ms(partial(upload, http, product.good[0], product=name)))
            yield f"The first upload after a changeover {way}", times


def learning_round(product: Product, scratch: Path, runs: int) -> Rows:
    """A lone station's round with its export, and uploads before and during it."""
    if not product.can_train:
        return
    learning = {"alone": {"steps": _ROUND_STEPS, "new_labels": 1_000_000}}
    with station(scratch, learning=learning) as (agent, http):
        files = [data for data, _ in product.defective]
        for data, boxes in product.defective:
            label = {"base_revision": 0, "boxes": boxes.to_json(), "author": "benchmark script"}
            http.put(f"/api/boards/{upload(http, data)['id']}/label", json=label).raise_for_status()

        def uploads() -> list[float]:
            return [_ms(upload, http, data) for data in islice(cycle(files), 4 * runs)]

        yield "An upload with no reference", uploads()
        began, status = time.perf_counter(), agent.learning.status
        agent.learning.request_round()
        wait_for(lambda: status()["progress"], 300)
        yield "The same during a round", uploads()
        if not status()["activity"]:
            raise SystemExit("the round ended before the uploads did")
        wait_for(lambda: status()["rounds"] and not status()["activity"], 900)
        yield f"A round of {_ROUND_STEPS} steps", [1000 * (time.perf_counter() - began)]


def _ms(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)
