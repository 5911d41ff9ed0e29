"""One run from start to result. Only the process that calls this imports torch."""

from pathlib import Path

from fedaoi.study.plan import Run
from fedaoi.study.state import save_result


def execute(run: Run, folder: Path) -> None:
    from fedaoi.study.federated import federate
    from fedaoi.study.single_site import train_single_site
    from models.training.trainer import use_threads

    use_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    record = federate(run, run.method, folder) if run.method else train_single_site(run, folder)
    save_result(folder, record)
