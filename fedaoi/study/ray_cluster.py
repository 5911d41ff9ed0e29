"""Runs as Ray tasks. Every node needs fedaoi, and the data and output folders at the same paths."""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from service.errors import ServiceError
from service.job import Job

LOCAL = "local"


class RayTask:
    """Looks like a `Job`. It starts one on its node, so that a run fails alike in both places."""

    def __init__(self, call: Callable[[], None]) -> None:
        import ray

        self._ray: Any = ray
        self._reference = ray.remote(_in_child).remote(call)

    def wait(self, seconds: float | None = None) -> bool:
        return bool(self._ray.wait([self._reference], timeout=seconds)[0])

    def result(self) -> None:
        try:
            cause = self._ray.get(self._reference)
        except self._ray.exceptions.RayError as error:
            cause = f"Ray lost it: {str(error).strip().splitlines()[-1]}"
        if cause:
            raise ServiceError(cause)

    def cancel(self) -> None:
        self._ray.cancel(self._reference, force=True)


def _in_child(call: Callable[[], None]) -> str:
    try:
        Job(call).result()
    except ServiceError as error:
        return str(error)
    return ""


@contextmanager
def connected(address: str, workers: int) -> Iterator[int]:
    """Join a cluster, or start a private one of `workers` CPUs. Gives the cluster's CPUs."""
    if importlib.util.find_spec("ray") is None:
        raise ServiceError("--ray needs the ray extra: pip install 'fedaoi[ray]'")
    with private_environment() if address == LOCAL else _environment({}):
        import ray

        private = {"num_cpus": workers, "include_dashboard": False, "object_store_memory": 10**8}
        options: dict[str, Any] = private if address == LOCAL else {}
        try:
            ray.init(address, log_to_driver=False, logging_level="error", **options)
        except (ConnectionError, ValueError, ImportError) as error:
            raise ServiceError(f"--ray {address}: {str(error).splitlines()[0]}") from None
        try:
            yield max(1, int(ray.cluster_resources().get("CPU", 1)))
        finally:
            ray.shutdown()


@contextmanager
def private_environment() -> Iterator[None]:
    """Keeps a Ray that starts within it on loopback, and from calling out.

    Even with usage statistics off, Ray asks the cloud providers' metadata services where it runs,
    unless the home folder holds a cluster file. So it gets a home folder with an empty one.
    """
    with tempfile.TemporaryDirectory(prefix="fedaoi-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        with _environment({"HOME": home, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}):
            yield


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    settings = {"RAY_USAGE_STATS_ENABLED": "0", **settings}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)
