"""Qualifies a product on the station's labelled boards, in a child process.

The child runs `models.evaluation.qualification`, as `fedaoi qualify` does. Each product's last
outcome and report are files in the state folder.
"""

import hashlib
import json
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agent.capture.drivers import driver_class
from agent.config import AgentConfig
from agent.live_model import LiveModel
from agent.products.recipes import StoredRecipe
from agent.products.registry import ProductRegistry
from agent.products.selection_bias import trained_on, unseen_escapes
from agent.store import Store
from agent.store.classifiers import StoredClassifier
from agent.store.labels import LabelledBoard
from agent.store.products import Product
from boards.errors import DataError
from boards.known_boards import KnownBoard
from fileio.atomic import write_atomically
from models.evaluation.particulars import Particulars
from models.evaluation.training_pictures import read_training_pictures
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from service.job import Worker, report_progress

_OUTCOME_FILE, _REPORT_FILE = "outcome.json", "report.html"
_SOFTWARE = version("fedaoi")

SAMPLING_NOTE = (
    "These are the station's labelled boards, and most boards get a label because they were "
    "flagged. So hard good boards are too common among them, which overstates false rejects. "
    "Defective boards that passed unseen are missing, so the escape bounds allow for as many as "
    "the sampled passes leave possible."
)


class QualifierBusy(Exception):
    """Another qualification is running."""


@dataclass(frozen=True)
class QualifyJob:
    """All that the child needs."""

    particulars: Particulars
    inputs: str
    model: ModelFolder
    classifier: StoredClassifier | None
    runtime: str
    threads: int
    recipe: StoredRecipe
    good_board_names: dict[str, str]
    boards: tuple[KnownBoard, ...]
    trained_on: frozenset[str]
    unseen_escapes: int
    max_escapes: float | None
    max_false_rejects: float | None
    folder: Path


class Qualifier:
    """Runs one qualification at a time. Its child ends with the station's process."""

    def __init__(
        self, config: AgentConfig, store: Store, products: ProductRegistry, model: LiveModel
    ) -> None:
        self._config = config
        self._store = store
        self._products = products
        self._model = model
        self._worker = Worker[str, None](config.learning.niceness, config.learning.threads)
        self._lock = threading.Lock()

    def start(
        self, asked: Particulars, max_escapes: float | None, max_false_rejects: float | None
    ) -> None:
        """Begin a run. Raises `DataError` if the product has no labelled board or is untaught.

        `asked` names the product and the author, and the station fills in what else it knows.
        """
        with self._lock:
            if (run := self._worker.status()) and run.running:
                raise QualifierBusy(f"{run.key} is being qualified; wait for that to end")
            job = self._job_for(asked, max_escapes, max_false_rejects)
            self._worker.start(asked.product, partial(run_job, job))

    def cancel(self, name: str) -> None:
        """Stop this product's run, if it has one. The outcome before it stays."""
        with self._lock:
            if (run := self._worker.status()) and run.key == name:
                self._worker.cancel()

    def status(self, name: str) -> dict[str, Any]:
        """Say whether a run is going on or has failed, and give the last outcome."""
        inputs = self._inputs(name)
        status = {"running": False, "progress": 0.0, "problem": ""}
        if (run := self._worker.status()) and run.key == name:
            status = {
                "running": run.running,
                "progress": run.progress or 0.0,
                "problem": run.problem,
            }
        try:
            outcome = json.loads((self._folder(name) / _OUTCOME_FILE).read_bytes())
            outcome["outdated"] = outcome.pop("inputs") != inputs
        except (FileNotFoundError, ValueError):  # A damaged one is replaced by the next run.
            outcome = None
        return status | {"outcome": outcome}

    def report_path(self, name: str) -> Path:
        """Where the product's last report is, if it has one."""
        return self._folder(name) / _REPORT_FILE

    def _folder(self, name: str) -> Path:
        # A product's name may be anything, so it is no name for a folder.
        key = hashlib.sha256(name.encode()).hexdigest()[:16]
        return self._config.state_dir / "qualifications" / key

    def _inputs(self, name: str) -> str:
        """A fingerprint of what decides the product's verdicts."""
        product = replace(self._products.live(name), notice="", version=0)
        settings = asdict(replace(product, number=None, serial_pattern=""))
        own = self._model.stored_classifier
        # A model keeps its id when its thresholds or scale are edited, or it is quantised anew.
        model = self._model.folder.manifest.model_dump(exclude={"metrics", "format_version"})
        parts = [settings, model, own and own.id, _SOFTWARE]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _job_for(
        self, asked: Particulars, max_escapes: float | None, max_false_rejects: float | None
    ) -> QualifyJob:
        name = asked.product
        inputs, loaded = self._inputs(name), self._products.load(name)
        if loaded.problem:
            raise DataError(loaded.problem)
        store, first_model = self._store, self._config.model or STARTER
        labelled = [
            one
            for one in store.labels.labelled()
            if one.sample.group == name and not one.is_partial and one.verdict != "skipped"
        ]
        boards = tuple(
            KnownBoard.from_sample(
                one.sample, f"board {one.board_id}, {one.serial or one.source}", one.serial
            )
            for one in labelled
        )
        passes = store.quality.totals(product=loaded.product.owner)["passed"]
        taught = store.references.get(name, loaded.product.reference)
        if not boards:
            raise DataError(f"{name} has no labelled board yet")
        return QualifyJob(
            particulars=self._completed(asked, loaded.product, labelled),
            inputs=inputs,
            model=self._model.folder,
            classifier=self._model.stored_classifier,
            runtime=self._config.inspection.runtime,
            threads=self._config.learning.threads,
            recipe=StoredRecipe.of(loaded.product, self._store),
            good_board_names={one.sha256: one.name for one in taught.boards} if taught else {},
            boards=boards,
            trained_on=read_training_pictures(first_model)
            | trained_on(store, labelled, self._model.folder, first_model),
            unseen_escapes=unseen_escapes(passes, labelled),
            max_escapes=max_escapes,
            max_false_rejects=max_false_rejects,
            folder=self._folder(name),
        )

    def _completed(
        self, asked: Particulars, product: Product, labelled: Sequence[LabelledBoard]
    ) -> Particulars:
        source, own = self._config.all_sources().get(product.source), self._model.stored_classifier
        camera = driver_class(source.kind)(source).name if source and source.is_camera else ""
        boards = (self._store.boards.get(one.board_id) for one in labelled)
        return replace(
            asked,
            lots=tuple(sorted({board.lot for board in boards if board and board.lot})),
            station=self._config.name,
            camera=asked.camera or camera,
            recipe_version=product.version,
            classifier=own.id if own else "",
        )


def run_job(job: QualifyJob) -> None:
    """Runs in the child, so that SciPy and matplotlib stay out of the inspecting process."""
    from models.evaluation.qualification import independent_boards, qualify
    from models.evaluation.report.qualification import Subject, write_qualification_report

    recipe, basis = job.recipe.open(job.threads), job.recipe.basis
    recipe = replace(
        recipe, classifier=job.classifier.open(job.threads) if job.classifier else None
    )
    boards, left_out = independent_boards(
        job.boards, recipe, [basis] if basis else [], job.trained_on
    )

    def with_progress() -> Iterator[KnownBoard]:
        for done, board in enumerate(boards):
            report_progress(done / len(boards))
            yield board

    qualification = qualify(
        Inspector(job.model, job.threads, job.runtime),
        recipe,
        with_progress(),
        left_out,
        max_escapes=job.max_escapes,
        max_false_rejects=job.max_false_rejects,
        taught_the_classifier=True,
    )
    qualification = replace(qualification, unseen_escapes=job.unseen_escapes)
    subject = Subject(
        job.particulars, job.model.manifest, recipe, basis, (SAMPLING_NOTE,), job.good_board_names
    )
    write_qualification_report(job.folder, qualification, subject)
    outcome = qualification.to_json() | {
        "model": job.model.manifest.id,
        "classifier": job.classifier.id if job.classifier else "",
        "reference": recipe.reference.id if recipe.reference else None,
        "time": time.time(),
        "inputs": job.inputs,
    }
    write_atomically(job.folder / _OUTCOME_FILE, json.dumps(outcome).encode())
