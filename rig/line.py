"""The line around a station: boards by folder and upload, a labeller, and a listener on MQTT."""

import hashlib
import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from boards.boxes import Boxes
from boards.images import Image, encode_image
from boards.synthetic import Design, Look, render
from rig.deployment import in_thread
from rig.ledger import Kind, Ledger, SavedLabel, Verdict
from rig.mosquitto import wait_for
from rig.plant import Plant

SIZE_WH = (320, 256)
_CYCLE = 20


@dataclass(frozen=True)
class Specimen:
    kind: Kind
    data: bytes
    boxes: list[tuple[str, list[float]]]


def _render(seed: int, defects: int) -> tuple[Image, Boxes]:
    return render(Design.random(3, SIZE_WH), Look.random(0, "deep green"), seed, defects)


def clean_board(seed: int) -> bytes:
    """The file of a board of the line's design, to teach from."""
    return encode_image(_render(seed, 0)[0])


@cache
def specimen(number: int) -> Specimen:
    """One in twenty is cut short. Defective ones have so many defects that any model fails them."""
    defects = 7 if number % 2 else 0
    image, boxes = _render(number, defects)
    if number % _CYCLE == _CYCLE - 2:
        return Specimen("unreadable", encode_image(image)[:2000], [])
    whole = [(box["label"], [float(round(v)) for v in box["xyxy"]]) for box in boxes.to_json()]
    return Specimen("defective" if defects else "clean", encode_image(image), whole)


class Line:
    def __init__(self, plant: Plant) -> None:
        self.ledger = Ledger()
        self._plant = plant
        self._http = plant.agent.http
        self._numbers = itertools.count()
        self._notes = itertools.count()
        self._kept: dict[str, int] = {}
        self._acting = threading.Lock()
        self._errors: list[Exception] = []

    def _next(self) -> tuple[str, Specimen]:
        name = f"{next(self._numbers):06}.jpg"
        self.ledger.sent[name] = _specimen_of(name).kind
        return name, _specimen_of(name)

    def drop_file(self) -> None:
        name, board = self._next()
        hidden = self._plant.inbox / f".{name}"
        hidden.write_bytes(board.data)
        hidden.rename(self._plant.inbox / name)
        if board.kind == "unreadable":
            self._kept[name] = len(board.data)

    def upload(self) -> Verdict | None:
        name, board = self._next()
        try:
            parameters = {"name": name, "serial": name}
            reply = self._http.post("/api/inspect", content=board.data, params=parameters)
            self.ledger.replies.append(verdict := reply.raise_for_status().json())
        except httpx.HTTPError as error:
            if isinstance(error, httpx.ConnectError):
                del self.ledger.sent[name]
            self.ledger.unanswered.add(name)
            return None
        return dict(verdict)

    def upload_views(self, product: str, views: Sequence[str]) -> list[Verdict]:
        """Send one readable board as each view in turn, and return the replies."""
        name, board = self._next()
        while board.kind == "unreadable":
            del self.ledger.sent[name]
            name, board = self._next()
        board_is = {"name": name, "serial": name, "product": product}
        replies = [
            self._http.post("/api/inspect", content=board.data, params=board_is | {"view": view})
            .raise_for_status()
            .json()
            for view in views
        ]
        self.ledger.replies.append(replies[-1])
        return replies

    def label(self, board: Verdict) -> None:
        truth, note = _specimen_of(board["source"]), f"label {next(self._notes)}"
        boxes = [{"label": label, "xyxy": xyxy} for label, xyxy in truth.boxes]
        body = {"base_revision": board["revision"], "boxes": boxes, "note": note}
        with suppress(httpx.TransportError):
            if self._http.put(f"/api/boards/{board['id']}/label", json=body).is_success:
                self._kept[board["source"]] = len(truth.data)
                digest = hashlib.sha256(truth.data).hexdigest()
                self.ledger.labels.append(SavedLabel(board["uid"], note, truth.boxes, digest))

    def label_one(self) -> None:
        """A recent failed board, which may have a label already: then this is a correction."""
        with suppress(httpx.HTTPError):
            reply = self._http.get("/api/boards", params={"verdict": "fail", "limit": 8})
            if boards := [b for b in reply.raise_for_status().json()["boards"] if b["has_image"]]:
                self.label(random.choice(boards))

    def label_first_boards(self, count: int = 12) -> None:
        for _ in range(count):
            if board := self.upload():
                self.label(board)
        if len(self.ledger.labels) < count:
            raise RuntimeError(f"the station took {len(self.ledger.labels)} of {count} labels")

    @contextmanager
    def flowing(self, files: float = 3, uploads: float = 1, labels: float = 0.5) -> Iterator[None]:
        """Each is a number a second."""
        with ExitStack() as stack:
            rates = {self.drop_file: files, self.upload: uploads, self.label_one: labels}
            for act, rate in rates.items():
                stack.enter_context(in_thread(partial(self._repeat, act, rate)))
            yield
        if self._errors:
            raise self._errors[0]

    def _repeat(self, act: Callable[[], object], rate: float, stop: threading.Event) -> None:
        due = time.monotonic()
        try:
            while not stop.wait((due := due + 1 / rate) - time.monotonic()):
                with self._acting:
                    act()
        except Exception as error:
            self._errors.append(error)

    def paused(self) -> AbstractContextManager[object]:
        return self._acting

    def bytes_kept_for_good(self) -> int:
        """Of labelled boards' images, and of unreadable files, which stay in the watched folder."""
        return sum(self._kept.copy().values())

    def wait_for_verdicts(self, count: int) -> None:
        """Until so many more have reached the plant's broker."""
        goal = len(self.ledger.published) + count
        wait_for(lambda: len(self.ledger.published) >= goal)


def _specimen_of(name: str) -> Specimen:
    return specimen(int(name.removesuffix(".jpg")) % (2 * _CYCLE))


@contextmanager
def running_line(plant: Plant) -> Iterator[Line]:
    """With enough boards labelled for a round."""
    line, subscribed = Line(plant), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)

    def subscribe(*_: object) -> None:
        client.subscribe("fedaoi/line/result", qos=1)

    client.on_connect = subscribe
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _c, _d, m: line.ledger.published.append(json.loads(m.payload))
    client.reconnect_delay_set(1, 1)
    client.connect("127.0.0.1", plant.plant_broker.port)
    client.loop_start()
    try:
        wait_for(subscribed.is_set)
        line.label_first_boards()
        yield line
    finally:
        client.disconnect()
        client.loop_stop()
