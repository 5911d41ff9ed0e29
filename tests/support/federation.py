"""A real aggregator, Mosquitto and scripted sites, in this process."""

import shutil
from contextlib import ExitStack, contextmanager

import pytest
import safetensors.numpy

from aggregator.config import AggregatorConfig
from aggregator.releases.registry import Registry
from aggregator.service import Aggregator
from boards.images import encode_image
from boards.samples import Sample
from boards.synthetic import Design, Look, render
from fileio.hashing import file_hash
from models.folder import STARTER, WEIGHTS, ModelFolder
from models.networks.classes import remap_classes
from rig.deployment import Deployment, in_thread
from rig.mosquitto import Mosquitto, find_mosquitto, wait_for
from rig.sites import ScriptedSite

needs_mosquitto = pytest.mark.skipif(
    find_mosquitto() is None, reason="needs Mosquitto: sudo apt-get install mosquitto"
)


def synthetic_samples(folder, count, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    design, look = Design.random(seed, (320, 256)), Look.random(seed)
    samples = []
    for index in range(count):
        image, boxes = render(design, look, index, defects=4)
        path = folder / f"SN-{seed}-{index}.jpg"
        path.write_bytes(encode_image(image))
        samples.append(Sample(path, boxes))
    return samples


def starter_with(path, weights, classes=None):
    """A folder with other weights but the starter's ONNX: a new model id, with no export."""
    shutil.rmtree(path, ignore_errors=True)
    folder = ModelFolder.open(shutil.copytree(STARTER, path))
    safetensors.numpy.save_file(weights, path / WEIGHTS)
    classes = classes or folder.manifest.classes
    floats = [name for name in folder.manifest.hashes if ".int8." not in name]
    hashes = {name: file_hash(path / name) for name in floats}
    return folder.updated(
        hashes=hashes, classes=classes, thresholds=dict.fromkeys(classes, 0.3), metrics={}
    )


def nudged_starter(path, number):
    """Inspects as the starter does in float, under an id of its own for each `number`."""
    weights = ModelFolder.open(STARTER).load_weights()
    name = next(name for name in sorted(weights) if name.endswith("running_mean"))
    return starter_with(path, weights | {name: weights[name] + number})


class _Finished:
    def __init__(self, path):
        self.result = lambda: path
        self.wait = lambda _: True
        self.cancel = lambda: None


def skip_exports(monkeypatch, scratch):
    """For tests of many rounds, whose scripted sites never open the ONNX files."""

    def start_export(registry, weights, classes):
        tensors = safetensors.numpy.load(registry.store.read(weights))
        return _Finished(starter_with(scratch, tensors, tuple(classes)).path)

    def start_class_export(registry, classes):
        models = [one.model for one in (registry.release.message, registry.state.waiting) if one]
        paths = []
        for number, model in enumerate(map(registry.models.open, models)):
            weights = remap_classes(model.load_weights(), model.manifest.classes, classes)
            paths.append(starter_with(scratch.with_suffix(f".{number}"), weights, classes).path)
        return _Finished(paths)

    monkeypatch.setattr(Registry, "start_export", start_export)
    monkeypatch.setattr(Registry, "start_class_export", start_class_export)


class Federation:
    def __init__(self, folder, broker, stack):
        self.broker = broker
        self.deployment = Deployment(folder, broker.port)
        self._stack = stack
        self._running = {}
        self.stops = {}

    def _run(self, name, run):
        self._running[name] = self._stack.enter_context(ExitStack())
        self.stops[name] = self._running[name].enter_context(in_thread(run))

    def stop(self, name):
        self._running.pop(name).close()

    def start_aggregator(self, rounds=(), **settings):
        rounds = {"new_labels": 0, "pause_seconds": 0, "steps": 10, **dict(rounds)}
        settings = self.deployment.aggregator_settings(rounds=rounds, **settings)
        self.aggregator = Aggregator(AggregatorConfig.model_validate(settings))
        self._run("aggregator", self.aggregator.run)
        return self.aggregator

    def start_site(self, name, samples=50, kind=ScriptedSite, held=False, **attributes):
        site = kind(self.deployment, name, samples)
        vars(site).update({"heartbeat_seconds": 0.5, **attributes})
        if held:
            site.may_train.clear()
        self._run(name, site.client.run)
        return site

    def wait_online(self, count):
        wait_for(lambda: sum(s["online"] for s in self.aggregator.status(0)["sites"]) == count)

    def latest_round(self):
        return next(iter(self.aggregator.status(1)["rounds"]), {"number": 0, "phase": None})

    def open_round(self):
        number = self.latest_round()["number"] + 1
        self.aggregator.open_round()
        wait_for(lambda: self.latest_round()["number"] == number)

    def pass_deadline(self):
        self.aggregator._coordinator.training.running._deadline = 0

    def wait_ended(self):
        return wait_for(lambda: (r := self.latest_round())["phase"] == "ended" and r)

    def run_round(self):
        self.open_round()
        return self.wait_ended()

    def released_weights(self, sequence):
        folder = self.deployment.state_dir / "releases" / str(sequence)
        return ModelFolder.open(folder).load_weights()


@contextmanager
def running_federation(folder, broker_settings=""):
    with Mosquitto(folder, broker_settings) as broker, ExitStack() as stack:
        federation = Federation(folder, broker, stack)
        try:
            yield federation
        finally:
            # All at once, so that their last waits overlap.
            for stop in federation.stops.values():
                stop.set()
