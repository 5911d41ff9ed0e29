"""The jobs that an aggregator gives a site: which it takes on, and which worker does each."""

import threading

from federation.privacy.session import SitePolicy
from federation.tensors import fingerprint
from federation.wire.fields import Message
from federation.wire.messages import (
    CheckRequest,
    EvaluateRequest,
    PoolRequest,
    Release,
    Task,
    TrainRequest,
)
from federation.worker import DetectorWorker, NamingWorker, TaskResult

SiteJob = Task | Release

JOB_NAMES: dict[type[Message], str] = {
    TrainRequest: "training request",
    EvaluateRequest: "evaluation request",
    PoolRequest: "request for sums",
    CheckRequest: "request to check a classifier",
    Release: "release",
}


def reason_to_decline(job: SiteJob, max_bytes: int, policy: SitePolicy) -> str | None:
    """Why the site will not do the job, or None if it will. `max_bytes` is for one model."""
    models = 2 if isinstance(job, EvaluateRequest) else 1
    if (size := sum(blob.size for blob in job.blobs) // models) > max_bytes:
        return f"a model of {size} bytes is over this site's limit of {max_bytes}"
    if isinstance(job, TrainRequest) and job.fingerprint != fingerprint(
        job.architecture, job.classes
    ):
        return "its fingerprint does not match its architecture and classes"
    return None if isinstance(job, Release) else policy.reason_to_decline(job)


def run_job(
    job: SiteJob, worker: DetectorWorker, naming: NamingWorker, cancelled: threading.Event
) -> TaskResult | None:
    """Do the job, whose files are in the store. A release has no result."""
    match job:
        case TrainRequest():
            return worker.train(job, cancelled)
        case EvaluateRequest():
            return worker.evaluate(job, cancelled)
        case PoolRequest():
            return naming.pool(job)
        case CheckRequest():
            return naming.check(job, cancelled)
    worker.install(job, cancelled)
    return None
