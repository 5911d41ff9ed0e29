"""kill -9 while a product of two views is imported or taught. It must stay whole."""

import hashlib
import io
import itertools
import json
import random
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx
import psutil

from benchmarks.drills.drill import PATIENCE_SECONDS, Drill, say
from rig.line import Line, clean_board
from rig.plant import Plant

_NAME = "relay"
_VIEWS = {"top": _NAME, "bottom": f"{_NAME} · bottom"}
_GOOD_BOARDS = 8
_TEACHING_SHARE = 1 / 3
_LATER, _SOONER = 1.15, 0.75
"""The span that an import's kill is drawn from follows the machine's speed by these factors, so
that about two in three come before the product has switched."""


@dataclass(frozen=True)
class ViewState:
    """What the drill tells one version of a view from another by."""

    threshold: float | None
    good_boards: frozenset[str]
    taught_from: frozenset[str]


State = Mapping[str, ViewState]


def state_in(product_file: bytes) -> State:
    """An export reads every file of the product, and is refused if one is lost or damaged."""
    with zipfile.ZipFile(io.BytesIO(product_file)) as archive:
        views = json.loads(archive.read("product.json"))["views"]
    return {
        view["settings"]["view"]: ViewState(
            view["settings"]["thresholds"].get("spur"),
            frozenset(view["good_boards"]),
            frozenset(one["sha256"] for one in (view["version"] or {"boards": []})["boards"]),
        )
        for view in views
    }


def is_whole(found: State, wanted: State) -> bool:
    """Whether it is that version. Teaching may have caught up with its good boards since."""
    return found.keys() == wanted.keys() and all(
        replace(view, taught_from=wanted[name].taught_from) == wanted[name]
        and wanted[name].taught_from <= view.taught_from <= view.good_boards
        for name, view in found.items()
    )


class ProductKills:
    """Two versions of the product, which share no good board, take each other's place."""

    def __init__(self, drill: Drill, plant: Plant, line: Line, rng: random.Random) -> None:
        self._drill, self._agent, self._line, self._rng = drill, plant.agent, line, rng
        self._seeds = itertools.count(1000)
        self._send("PUT", f"/api/products/{_NAME}", json={})
        self._send("POST", f"/api/products/{_NAME}/views", json={"view": "bottom"})
        self._files = [self._teach_version(threshold) for threshold in (0.4, 0.5)]
        self._import_seconds = _timed(lambda: self._import(self._files[0]))
        self._state = self._found()
        self._add_good_board("top")
        self._await(_NAME, "teaching")
        self._teaching_seconds = _timed(lambda: self._await(_NAME, "taught"))

    def run(self, count: int) -> None:
        """Kill so many times, and remove the product once it is taught."""
        teachings = round(count * _TEACHING_SHARE)
        strikes = [self._strike_teaching] * teachings + [self._strike_import] * (count - teachings)
        outcomes = Counter[str]()
        for strike in self._rng.sample(strikes, count):
            outcomes[outcome := strike()] += 1
            say(f"killed {outcome} ({outcomes.total()})")
        say("; ".join(f"{number} of {outcome}" for outcome, number in sorted(outcomes.items())))
        for name in _VIEWS.values():
            self._await(name, "taught")
        self._check(self._state)
        self._send("DELETE", f"/api/products/{_NAME}")

    def _strike_import(self) -> str:
        threshold = self._state["top"].threshold
        file = next(one for one in self._files if state_in(one)["top"].threshold != threshold)
        new = state_in(file)
        with ThreadPoolExecutor(1) as sender:
            importing = sender.submit(self._import, file)
            time.sleep(self._rng.uniform(0, self._import_seconds))
            self._agent.kill()
            was_acknowledged = False
            with suppress(httpx.TransportError):
                importing.result()
                was_acknowledged = True
        self._agent.start()
        self._check(new, *([] if was_acknowledged else [self._state]))
        has_switched = is_whole(self._state, new)
        self._import_seconds *= _SOONER if has_switched else _LATER
        return f"the agent in an import, leaving the {'new' if has_switched else 'old'} product"

    def _strike_teaching(self) -> str:
        # The teacher takes the first view first.
        self._add_good_board("top")
        self._await(_NAME, "teaching")
        time.sleep(self._rng.uniform(0, self._teaching_seconds))
        victim = "the agent"
        for child in self._agent.children() if self._rng.random() < 0.5 else ():
            with suppress(psutil.NoSuchProcess):
                child.kill()
                victim = "the child process"
        if victim == "the agent":
            self._agent.kill()
            self._agent.start()
        self._check(self._state)
        return f"{victim} in teaching"

    def _check(self, *allowed: State) -> None:
        """It must be one of these versions, and judge a board only once both views have come."""
        self._state = self._found()
        if not any(is_whole(self._state, one) for one in allowed):
            raise RuntimeError(f"the product is not whole: {self._state}")
        first, last = self._line.upload_views(_NAME, list(_VIEWS))
        if first["verdict"] != "waiting" or last["verdict"] == "error" or not last["reference"]:
            self._drill.fail(f"its views got {first['verdict']} and {last['verdict']}: {last}")

    def _teach_version(self, threshold: float) -> bytes:
        for name in _VIEWS.values():
            self._send("DELETE", f"/api/products/{name}/good-boards")
            self._send("PUT", f"/api/products/{name}", json={"thresholds": {"spur": threshold}})
            for _ in range(_GOOD_BOARDS):
                self._upload_good_board(name)
        for name in _VIEWS.values():
            self._await(name, "taught")
        return self._export()

    def _add_good_board(self, view: str) -> None:
        now, added = self._state[view], self._upload_good_board(_VIEWS[view])
        self._state = {**self._state, view: replace(now, good_boards=now.good_boards | {added})}

    def _upload_good_board(self, name: str) -> str:
        data = clean_board(next(self._seeds))
        self._send("PUT", f"/api/products/{name}/good-boards", content=data)
        return hashlib.sha256(data).hexdigest()

    def _await(self, name: str, state: str) -> None:
        path = f"/api/products/{name}/teaching"
        self._drill.expect(
            f"{name} was {state}", lambda: self._agent.get(path)["state"] == state, PATIENCE_SECONDS
        )

    def _found(self) -> State:
        self._agent.get("/api/status")
        return state_in(self._export())

    def _export(self) -> bytes:
        return self._send("GET", f"/api/products/{_NAME}/file").content

    def _import(self, file: bytes) -> None:
        self._send("PUT", "/api/product-file?replace=true", content=file)

    def _send(self, method: str, path: str, **body: Any) -> httpx.Response:
        return self._agent.http.request(method, path, **body).raise_for_status()


def _timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started
