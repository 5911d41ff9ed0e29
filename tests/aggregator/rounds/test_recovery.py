"""Kill -9 the aggregator, a station and the broker in every phase of one round."""

import signal
from contextlib import closing, suppress

import httpx
import psutil

from aggregator.records import Records
from rig.mosquitto import free_port, wait_for
from tests.support.federation import needs_mosquitto, running_federation, synthetic_samples

pytestmark = needs_mosquitto

LENIENT = {"min_defects": 1, "tolerance": 1, "class_tolerance": 1}
BOARDS = 8


class Service:
    def __init__(self, deployment, command, settings):
        self._launch = lambda: deployment.launch(command, settings)
        self.process = self._launch()

    def child(self):
        return next(iter(psutil.Process(self.process.pid).children()), None)

    def kill(self):
        """Its children must follow of their own accord."""
        children = psutil.Process(self.process.pid).children()
        self.process.kill()
        self.process.wait()
        wait_for(lambda: not any(map(is_alive, children)))

    def start(self):
        self.process = self._launch()

    def close(self):
        if self.process.poll() is None:
            self.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def status_of(http):
    with suppress(httpx.TransportError):
        return http.get("/api/status").json()
    return {}


def label_boards(http, samples):
    for sample in samples:
        serial = {"serial": sample.image.stem}
        board = http.post("/api/inspect", content=sample.image.read_bytes(), params=serial).json()
        boxes = [{"label": box["label"], "xyxy": box["xyxy"]} for box in sample.boxes.to_json()]
        label = {"base_revision": 0, "boxes": boxes}
        http.put(f"/api/boards/{board['id']}/label", json=label).raise_for_status()


def test_a_round_survives_kill_9_of_everything_in_every_phase(tmp_path):
    port = free_port()
    with running_federation(tmp_path) as federation:
        deployment, broker = federation.deployment, federation.broker
        early, last = federation.start_site("early", 6), federation.start_site("last", 6, held=True)
        last.may_evaluate.clear()
        learning = {"heartbeat_seconds": 0.5, "niceness": 0, "int8": False, "hold_out": LENIENT}
        station = {
            "name": "line",
            "state_dir": tmp_path / "line",
            "web": {"port": port},
            "inspection": {"threads": 1, "runtime": "onnxruntime"},
            "storage": {"min_free_mb": 0},
            "learning": deployment.enrol("line") | learning,
        }
        rounds = {"min_sites": 3, "quorum": 1, "steps": 2, "pause_seconds": 0, "stop_after": 1}
        rounds["new_labels"] = 12 + BOARDS
        settings = deployment.aggregator_settings(
            rounds=rounds, gate=LENIENT, naming={"enabled": False}
        )
        with (
            closing(Records(deployment.state_dir)) as records,
            closing(Service(deployment, "agent", station)) as agent,
            closing(Service(deployment, "aggregator", settings)) as aggregator,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
        ):

            def reach(phase, *answered):
                def is_reached():
                    record = next(iter(records.rounds(1)), None)
                    return (record and record.phase == phase) and all(
                        record.parts[site].state == "accepted" for site in answered
                    )

                wait_for(is_reached)

            def kill_and_restart(*victims):
                for victim in victims:
                    victim.kill()
                for victim in victims:
                    victim.start()

            wait_for(lambda: status_of(http))
            label_boards(http, synthetic_samples(tmp_path / "boards", BOARDS))

            reach("training", "early")
            wait_for(agent.child)
            kill_and_restart(agent, aggregator)
            reach("training", "early", "line")
            kill_and_restart(broker)
            last.may_train.set()

            reach("exporting")
            wait_for(aggregator.child)
            kill_and_restart(aggregator, agent, broker)
            wait_for(aggregator.child).kill()

            reach("judging", "early")
            kill_and_restart(agent, aggregator, broker)
            reach("judging", "early", "line")
            agent.process.send_signal(signal.SIGSTOP)
            last.may_evaluate.set()

            reach("ended")
            kill_and_restart(agent, aggregator, broker)
            (record,) = records.rounds()
            wait_for(lambda: status_of(http).get("model") == record.candidate.id)
            wait_for(
                lambda: record.candidate.id in (tmp_path / "line/learning/lineup.json").read_text()
            )
            broker.kill()
            kill_and_restart(agent)
            status = wait_for(lambda: status_of(http))
            assert (status["model"], status["labelled"]) == (record.candidate.id, BOARDS)
            board = (tmp_path / "boards" / "SN-0-0.jpg").read_bytes()
            assert http.post("/api/inspect", content=board).json()["verdict"] != "error"

            assert [release.message.sequence for release in records.releases()] == [2, 1]
            samples = {site: part.reply.samples for site, part in record.updates.items()}
            shares = {site: part.share for site, part in record.updates.items()}
            assert shares == {site: n / sum(samples.values()) for site, n in samples.items()}
            assert len(shares) == 3 and len(early.requests) == 1
            for service in (agent, aggregator):
                service.process.terminate()
            assert [service.process.wait(60) for service in (agent, aggregator)] == [0, 0]
