"""kill -9 of the aggregator, the broker or a site, at each step of both secure sums of a round.

Each is a process of its own, and starts again at once. The sites train by script, so the right sum
is known. A round must end with the global model moved by exactly that, or not moved at all.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors.numpy

from aggregator.records import Records
from aggregator.rounds.record import RoundRecord, accepted
from federation.privacy.session import SitePolicy
from federation.tensors import Tensors
from federation.wire.envelope import SIGNATURE_BYTES
from federation.wire.fields import Stage
from federation.wire.messages import SiteStatus
from federation.wire.secure_messages import Step, SumRequest
from rig.daemon import Daemon
from rig.deployment import Deployment
from rig.mosquitto import Mosquitto, free_port, wait_for
from rig.sites import ScriptedSite, scripted_update
from service.broker import BrokerConfig, broker_client

SITES = ("east", "north", "south", "west")
VICTIMS = ("aggregator", "broker", "site")
_STEP_SECONDS = 0.15
_TENSOR, _ROUNDING = "model.1.conv.weight", 5e-5


class _SlowSite(ScriptedSite):
    def status(self) -> SiteStatus:
        # As at a working line there are always new labels, so a retry may have other sites.
        return super().status().model_copy(update={"label_revision": int(time.time())})


def _run_site(deployment: Deployment, name: str) -> None:
    site = _SlowSite(deployment, name, policy=SitePolicy(deployment.folder / "sites", True))
    site.heartbeat_seconds, respond = 0.5, site.client._on_sum_request

    def slowly(request: SumRequest) -> None:
        time.sleep(_STEP_SECONDS)  # so that the kill lands within the step that it is meant for
        respond(request)

    vars(site.client)["_on_sum_request"] = slowly
    site.client.run(threading.Event())


class _Site:
    def __init__(self, deployment: Deployment, name: str) -> None:
        self._arguments = deployment, name
        self.start()

    def start(self) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._process = spawn.Process(target=_run_site, args=self._arguments)
        self._process.start()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


class _Fleet:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        broker = stack.enter_context(Mosquitto(folder))
        self._deployment = deployment = Deployment(folder, broker.port)
        for name in SITES:
            deployment.enrol(name)
        settings = deployment.aggregator_settings(
            web={"port": free_port()},
            rounds={"new_labels": 0, "pause_seconds": 0, "min_sites": 3},
            privacy={"secure_aggregation": True},
        )
        self._aggregator = stack.enter_context(closing(Daemon(deployment, "aggregator", settings)))
        sites = [_Site(deployment, name) for name in SITES]
        for site in sites:
            stack.callback(site.kill)
        self._victims: dict[str, Any] = dict(
            zip(VICTIMS, (self._aggregator, broker, sites[-1]), strict=True)
        )
        self._aggregator.get("/api/status")
        self._records = Records(deployment.state_dir)

    def _global_weights(self) -> Tensors:
        state = self._records.state()
        assert state
        return safetensors.numpy.load_file(
            self._deployment.state_dir / "blobs" / state.global_model.weights.sha256
        )

    def _is_idle(self) -> bool:
        fleet = self._aggregator.get("/api/status", rounds=1)
        ready = all(site["online"] and site["samples"] for site in fleet["sites"])
        return ready and not fleet["round_requested"] and all(r["ended"] for r in fleet["rounds"])

    def strike(self, victim: str, stage: Stage, step: Step) -> str:
        """How the round that was struck ended."""
        wait_for(self._is_idle)
        before, reached = self._global_weights(), threading.Event()
        number = sum(record.number for record in self._records.rounds(1)) + 1

        def on_message(_client: Any, _data: Any, message: Any) -> None:
            body = json.loads(message.payload[1 + SIGNATURE_BYTES :])
            if (body["round"], body["stage"], body["step"]) == (number, stage, step):
                reached.set()

        def on_subscribe(*_: object) -> None:
            self._aggregator.http.post("/api/rounds")

        watcher = broker_client(BrokerConfig(port=self._deployment.port), "watcher")
        watcher.on_connect = lambda client, *_: client.subscribe("fedaoi/down/+/sum")
        watcher.on_subscribe = on_subscribe
        watcher.on_message = on_message
        watcher.loop_start()
        if not reached.wait(120):
            sys.exit(f"round {number} never came to the step {step} of {stage}")
        self._victims[victim].kill()
        watcher.disconnect()
        watcher.loop_stop()
        self._victims[victim].start()
        record = wait_for(
            lambda: next(
                (r for r in self._records.rounds(2) if r.number == number and r.ended), None
            )
        )
        if not np.allclose(
            self._moved_by(record, before), self._expected(record, before), atol=_ROUNDING
        ):
            return "WRONG"
        return "abandoned" if record.outcome == "abandoned" else "right"

    def _moved_by(self, record: RoundRecord, before: Tensors) -> Any:
        """By what the next round was given, or else by what the global model is now."""
        later = [r for r in self._records.rounds(2) if r.number > record.number]
        path = (
            later and self._deployment.state_dir / "blobs" / later[0].request.global_weights.sha256
        )
        after = safetensors.numpy.load_file(path) if path else self._global_weights()
        return after[_TENSOR] - before[_TENSOR]

    def _expected(self, record: RoundRecord, before: Tensors) -> Any:
        if not record.samples:
            return 0
        names = accepted(record.updates)
        return np.mean(
            [scripted_update(n, before, record.request).delta[_TENSOR] for n in names], 0
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--victims", nargs="+", choices=VICTIMS, default=VICTIMS)
    parser.add_argument("--stages", nargs="+", choices=get_args(Stage), default=get_args(Stage))
    parser.add_argument("--steps", nargs="+", choices=get_args(Step), default=get_args(Step))
    options, endings = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory(prefix="fedaoi-kills-") as folder, ExitStack() as stack:
        fleet = _Fleet(Path(folder), stack)
        for case in product(options.victims, options.stages, options.steps):
            endings[ending := fleet.strike(*case)] += 1
            print(*case, ending, file=sys.stderr, flush=True)
    print(json.dumps(endings))
    sys.exit(bool(endings["WRONG"]))


if __name__ == "__main__":
    main()
