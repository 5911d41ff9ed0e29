"""Time one round of a large fleet through Mosquitto, and the aggregator's memory.

The aggregator is the real command. Sites run a station's protocol code with scripted training and
scoring: each fetches the global model, sends a real-sized update, fetches the candidate and sends
an evaluation report. The round, and the aggregator's processor time in it, run from its opening
to its release.

With --secure, a fifth of the sites fall silent at the worst moment: after their neighbours have
taken on their masks, and before they have sent their own vectors.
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
from aggregator.rounds.record import RoundRecord, accepted
from federation.privacy.packing import packed_size
from federation.privacy.session import SitePolicy
from federation.privacy.update_vector import UpdateVector
from federation.tensors import Layout
from models.folder import STARTER, ModelFolder
from rig.deployment import Deployment, in_thread
from rig.mosquitto import Mosquitto, wait_for
from rig.sites import ScriptedSite, fall_silent_at

SITES_A_PROCESS = 50
IDLE_SECONDS = 4.0
"""How long a site sleeps if no message wakes it. At a station's half second, a thousand idle sites
would take the cores that the round needs."""


def host_sites(
    deployment: Deployment, names: list[str], model: Path, secure: bool, done: Event
) -> None:
    # Each thread that waits for the interpreter wakes at this interval. At the usual 5 ms, a
    # thousand sites on one machine spend half of its time on that.
    sys.setswitchinterval(0.05)
    os.nice(10)  # real sites have their own machines, and take no time from the aggregator
    folder = ModelFolder.open(model)
    policy = SitePolicy(deployment.folder / "sites", required=True) if secure else None
    sites = [ScriptedSite(deployment, name, policy=policy) for name in names]
    for site in sites:
        vars(site.endpoint)["wait"] = lambda _, wait=site.endpoint.wait: wait(IDLE_SECONDS)
    for site in sites[4::5] if secure else ():
        fall_silent_at(site, "mask")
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
            arguments = deployment, names[at : at + SITES_A_PROCESS], model, options.secure, done
            host = spawn.Process(target=host_sites, args=arguments)
            host.start()
            stack.callback(host.join)
            stack.callback(done.set)
        rounds = {"new_labels": 1, "pause_seconds": 0, "min_sites": count, "quorum": 1}
        if options.secure:
            # Those that fell silent may be asked to score before they are known to be offline.
            rounds["quorum"] = 0.75
        settings = deployment.aggregator_settings(
            model=model,
            rounds=rounds,
            strategy=strategy,
            privacy={"secure_aggregation": options.secure},
        )
        records = Records(deployment.state_dir)
        process = stack.enter_context(deployment.launch("aggregator", settings))
        stack.callback(process.terminate)

        def rounds_so_far() -> list[RoundRecord]:
            if process.poll() is not None:
                sys.exit("the aggregator stopped")
            with suppress(OSError):
                children.extend(peak_mb(child.pid) for child in watched.children())
            time.sleep(0.2)
            return records.rounds(1)

        watched, children = psutil.Process(process.pid), [0.0]
        wait_for(rounds_so_far, 3600)
        starting = sum(watched.cpu_times()[:2])
        wait_for(lambda: rounds_so_far()[0].ended, 3600)
        record, memory = records.rounds(1)[0], peak_mb(process.pid)
        cpu_seconds = sum(watched.cpu_times()[:2]) - starting
    if record.outcome != "released" or record.ended is None:
        sys.exit(f"the round was {record.outcome}: {record.reason}")
    sizes = [p.reply.blob.size for p in record.updates.values() if p.reply and p.reply.blob]
    weights = ModelFolder.open(model).load_weights()
    plain, summed = Layout.of(weights).float32_bytes, len(accepted(record.updates))
    if record.request.secure:
        vector = UpdateVector(weights, record.request.plan, record.request.secure)
        sizes = [packed_size(vector.size, vector.wide)]  # The aggregator takes no other size.
    return {
        "sites": len(record.updates),
        "secure": bool(record.request.secure),
        "dropped": len(record.updates) - summed,
        "strategy": strategy,
        "seconds": round(record.ended - record.opened, 1),
        "peak_mb": round(memory, 1),
        "compression": round(plain * len(sizes) / sum(sizes), 2),
        "export_peak_mb": round(max(children), 1),
        "aggregator_cpu_seconds": round(cpu_seconds, 1),
        "received_mb": round(record.bytes_received / 1e6, 1),
        "sent_mb": round(record.bytes_sent / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=200)
    parser.add_argument("--strategy", default="fedavg")
    parser.add_argument("--model", type=Path, default=STARTER)
    parser.add_argument("--queue", type=int, default=1000, help="the broker's, for each client")
    parser.add_argument("--secure", action="store_true", help="use secure aggregation")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.sites < 1:
        parser.error("--sites must be 1 or more")
    with tempfile.TemporaryDirectory(prefix="fedaoi-fleet-") as folder:
        result = measure(options, Path(folder))
    print(json.dumps(result) if options.json else "\n".join(f"{k}: {v}" for k, v in result.items()))


if __name__ == "__main__":
    main()
