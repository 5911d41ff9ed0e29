"""Which sums a site takes for the same, and what its disclosed leaves out."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.privacy.contributor import UnsafeRequest
from federation.privacy.session import SitePolicy
from federation.privacy.site import SiteSums, disclosed
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from federation.wire.messages import EvaluateRequest, ModelFiles, SiteStatus
from federation.wire.secure_messages import SecurePlan
from federation.worker import TaskResult
from rig.sites import made_up_counts


def model(letter):
    files = {"model.onnx": Blob(sha256=letter * 64, size=1)}
    return ModelFiles(id=letter * 8, fingerprint="0" * 64, files=files)


def test_a_candidates_counts_join_no_other_sites_until_the_counts_themselves_change(tmp_path):
    saved, keys = {}, (Ed25519PrivateKey.generate(), bytes(32))
    plan = SecurePlan(invited=dict.fromkeys("wxyz", ""), classes=("short",))

    def confirm(candidate, sites, release="0", label_revision=1, defects=40):
        """Each time as a site that has restarted."""
        store, policy = BlobStore(tmp_path / "blobs"), SitePolicy(tmp_path)
        sums = SiteSums("w", keys, policy, store, dict(saved), saved.update)
        models = {"candidate": model(candidate), "release": model(release)}
        report = json.dumps(dict.fromkeys(models, made_up_counts(30, defects).to_json()))
        task = EvaluateRequest(round=len(saved), secure=plan, **models)
        sums.begin(task, TaskResult(report.encode()), label_revision)
        sums._approve(sites)

    confirm("a", "wxyz")
    confirm("b", "wxyz")
    for disguise in ({}, {"release": "b"}, {"label_revision": 2}):
        with pytest.raises(UnsafeRequest, match="with other sites"):
            confirm("a", "wxy", **disguise)
    confirm("a", "wxyz")
    confirm("a", "wxy", defects=41)


@pytest.mark.parametrize(
    ("policy", "secure_rounds"),
    [
        (SitePolicy(Path("members"), required=True), True),
        (SitePolicy(Path("members"), required=True), False),
        (SitePolicy(Path("members")), True),
        (SitePolicy(Path("members")), None),
        (SitePolicy(hides_counts=True), False),
    ],
)
def test_a_private_heartbeat_has_no_count_and_no_reason_for_a_refusal(policy, secure_rounds):
    status = SiteStatus(samples=57, label_revision=91, note="AP50 of spur is 0.2 below its best")
    told = disclosed(status, policy, secure_rounds)
    assert told.samples <= 1 and told.label_revision == 0 and "spur" not in told.note
