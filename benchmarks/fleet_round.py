"""Time one round of a large fleet through Mosquitto, and the aggregator's memory.

The aggregator is the real command. Sites run a station's protocol code with scripted training and
scoring: each fetches the global model, sends a real-sized update, fetches the candidate and sends
an evaluation report. The round is timed from its opening to its release.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import psutil

from aggregator.records import Records
from benchmarks.rig.deployment import Deployment, in_thread
from benchmarks.rig.mosquitto import Mosquitto, wait_for
from benchmarks.rig.sites import ScriptedSite
from federation.tensors import Layout
from models.folder import STARTER, ModelFolder

SITES_A_PROCESS = 50


def host_sites(deployment: Deployment, names: list[str], model: Path, done: Event) -> None:
    folder = ModelFolder.open(model)
    sites = [ScriptedSite(deployment, name) for name in names]
    blobs = sites[0].store.put_files(model, ["manifest.json", *folder.manifest.hashes])
    for site in sites[1:]:
        # As in a running fleet, each site already holds the release's files, except its weights.
        for name, blob in blobs.items():
            if name != "weights.safetensors":
                os.link(sites[0].store.path(blob), site.store.path(blob))
    with ExitStack() as stack:
        stops = [stack.enter_context(in_thread(site.client.run)) for site in sites]
        done.wait()
        for stop in stops:
            stop.set()


def peak_mb(pid: int) -> float:
    """The kernel's own high-water mark, so that no brief peak is missed."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    count, strategy, model = options.sites, options.strategy, options.model.absolute()
    limits = f"max_packet_size 131072\nmax_queued_messages {options.queue}"
    spawn = multiprocessing.get_context("spawn")
    names, done = [f"site{number:03}" for number in range(count)], spawn.Event()
    with Mosquitto(folder, limits) as broker, ExitStack() as stack:
        deployment = Deployment(folder, broker.port)
        for name in names:
            deployment.enrol(name)
        for at in range(0, count, SITES_A_PROCESS):
            arguments = deployment, names[at : at + SITES_A_PROCESS], model, done
            host = spawn.Process(target=host_sites, args=arguments)
            host.start()
            stack.callback(host.join)
            stack.callback(done.set)
        rounds = {"new_labels": 1, "pause_seconds": 0, "min_sites": count, "quorum": 1}
        settings = deployment.aggregator_settings(model=model, rounds=rounds, strategy=strategy)
        records = Records(deployment.state_dir)
        process = stack.enter_context(deployment.launch("aggregator", settings))
        stack.callback(process.terminate)

        def check_round() -> bool:
            if process.poll() is not None:
                sys.exit("the aggregator stopped")
            with suppress(OSError):
                children.extend(peak_mb(child.pid) for child in watched.children())
            time.sleep(0.2)
            return any(record.ended for record in records.rounds(1))

        watched, children = psutil.Process(process.pid), [0.0]
        wait_for(check_round, 900)
        record, memory, cpu = records.rounds(1)[0], peak_mb(process.pid), watched.cpu_times()
    if record.outcome != "released" or record.ended is None:
        sys.exit(f"the round was {record.outcome}: {record.reason}")
    sizes = [p.reply.blob.size for p in record.updates.values() if p.reply and p.reply.blob]
    plain = Layout.of(ModelFolder.open(model).load_weights()).float32_bytes
    return {
        "sites": len(sizes),
        "strategy": strategy,
        "seconds": round(record.ended - record.opened, 1),
        "peak_mb": round(memory, 1),
        "compression": round(plain * len(sizes) / sum(sizes), 2),
        "export_peak_mb": round(max(children), 1),
        "aggregator_cpu_seconds": round(cpu.user + cpu.system, 1),
        "received_mb": round(record.bytes_received / 1e6, 1),
        "sent_mb": round(record.bytes_sent / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=200)
    parser.add_argument("--strategy", default="fedavg")
    parser.add_argument("--model", type=Path, default=STARTER)
    parser.add_argument("--queue", type=int, default=1000, help="the broker's, for each client")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.sites < 1:
        parser.error("--sites must be 1 or more")
    with tempfile.TemporaryDirectory(prefix="fedaoi-fleet-") as folder:
        result = measure(options, Path(folder))
    print(json.dumps(result) if options.json else "\n".join(f"{k}: {v}" for k, v in result.items()))


if __name__ == "__main__":
    main()
