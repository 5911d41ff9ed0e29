"""What a member sees of its gains and its privacy, in Chromium."""

import threading

from playwright.sync_api import expect

from agent.run import running_agent
from export.folder import export_folder
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.messages import ModelFiles, Release
from models.folder import MANIFEST
from models.networks.starting_point import open_start
from rig.deployment import Deployment
from rig.mosquitto import free_port
from tests.agent.learning.web.test_model_page import FIRST, offer
from tests.support.browser import chromium, new_page
from tests.support.federation import synthetic_samples
from tests.support.station import station_config


def release(agent, model, **facts):
    """The station gets a release of this model, as from the aggregator."""
    manifest, store = model.manifest, BlobStore(agent.learning._runner.folder / "blobs")
    files = store.put_files(model.path, [MANIFEST, *manifest.hashes])
    kind = fingerprint(manifest.architecture, manifest.classes)
    announced = ModelFiles(id=facts.pop("id", manifest.id), fingerprint=kind, files=files)
    agent.learning._mode.install(Release(model=announced, **facts), threading.Event())


def test_the_page_shows_what_the_fleet_taught_and_what_is_spent(tmp_path):
    start = open_start(FIRST.path).with_classes(["short"])
    facts = {"architecture": start.architecture, "scale": 1, "thresholds": {}}
    first = export_folder(start.weights, tmp_path / "first", classes=start.classes, **facts)
    privacy = {"members_dir": tmp_path / "sites", "require_secure_aggregation": True, "epsilon": 8}
    learning = Deployment(tmp_path, free_port()).enrol("north") | {
        "enabled": True,
        "hold_out": {"share": 0.5},
        "privacy": privacy,
    }
    config = station_config(tmp_path, name="north", model=first.path, learning=learning)
    with running_agent(config) as agent, chromium() as browser, new_page(browser) as page:
        for sample in synthetic_samples(tmp_path / "boards", 12):
            agent.station.store.labels.import_sample(sample, "a script")
        taught_id = offer(agent, 1, needs_approval=False)

        # The station trained in rounds 1 and 2, and a reset then lost round 2.
        runner = agent.learning._runner
        boards = [one for one in runner._split().training if one.sample.boxes.labels]
        for number, count in ((1, 1), (2, len(boards))):
            runner.training_log.note(number, (), [one.revision for one in boards[:count]])
        release(agent, runner.slots.live, sequence=4, trained_to_round=3, lost_rounds=((2, 2),))
        seen = boards[0].sample.boxes.labels
        own = [name for one in boards for name in one.sample.boxes.labels]
        assert len(seen) < len(own)

        page.goto(f"{agent.url}/model")
        rows = page.locator("#gains tr")
        taught = rows.filter(has_text="Taught by the fleet")
        expect(taught.first).to_contain_text("0.00", timeout=60_000)
        expect(taught.filter(has_text="short")).to_have_count(0)
        expect(page.locator("#privacy")).to_contain_text("sum over at least 3 sites")
        expect(page.locator("#privacy")).to_contain_text("ε 0 of 8")
        for name in set(own):
            counted = rows.filter(has=page.get_by_text(name.replace("_", " "), exact=True))
            expect(counted.locator("td").nth(1)).to_have_text(
                f"{seen.count(name)} of {own.count(name)}"
            )

        # It misses release 5, a rollback to its first model, and must refuse release 6.
        expect(page.locator("#live .headline")).to_have_text("release 4")
        missed = {"withdrawn": (taught_id,), "reissued": {first.manifest.id: 5}}
        release(agent, first, sequence=6, id="0123456789ab", **missed)
        expect(page.locator("#live-id")).to_have_text(first.manifest.id)
        expect(page.locator("#live .headline")).to_have_text("release 5")
