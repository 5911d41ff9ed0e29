"""Inspects a stored board again in a child process. Its record is not touched."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from agent.board import Board
from agent.config import AgentConfig
from agent.inspection.verdict import with_inspection
from agent.live_model import LiveModel
from agent.products.recipes import StoredRecipe, recipe_of
from agent.products.registry import LoadedProduct, ProductRegistry
from agent.products.versions import product_at
from agent.store import Store
from agent.store.classifiers import StoredClassifier
from agent.store.placements import stored_placements
from agent.store.products import Product
from boards.errors import DataError
from boards.images import image_size
from boards.pick_and_place import Placement
from models.errors import ModelError
from models.folder import ModelFolder
from models.inspector import Inspector, Recipe
from models.reference import find_backbone, teach
from service.job import Worker, report_progress

When = Literal["then", "now"]


@dataclass(frozen=True)
class _Teaching:
    """What an earlier reference was made from, once its own file is gone."""

    pictures: list[Path]
    confirmed: list[Path]
    anchor: Path | None
    backbone: Path
    model: ModelFolder


@dataclass(frozen=True)
class _Task:
    board: Board
    image: Path
    recipe: StoredRecipe
    model: ModelFolder
    classifier: StoredClassifier | None
    runtime: str
    teaching: _Teaching | None
    parts: list[Placement]


class Reinspector:
    """Inspects one stored board at a time again. Asking for another drops the last run."""

    def __init__(
        self, config: AgentConfig, store: Store, products: ProductRegistry, model: LiveModel
    ) -> None:
        self._config = config
        self._store = store
        self._products = products
        self._model = model
        limits = config.learning
        self._worker = Worker[tuple[int | None, When], Board](limits.niceness, limits.threads)

    def start(self, board: Board, when: When) -> None:
        """Begin, with its day's recipe and model or today's. Raises `DataError` if one is gone."""
        try:
            task = self._task(board, when)
        except ModelError as error:
            raise DataError(str(error)) from None
        self._worker.start((board.id, when), partial(_run, task))

    def status(self, board: Board) -> dict[str, Any] | None:
        """Say how the last run stands, or None unless it is of this board."""
        if not (run := self._worker.status()) or run.key[0] != board.id:
            return None
        again, names = run.result, self._store.names
        return {
            "recipe": run.key[1],
            "running": run.running,
            "problem": run.problem,
            "board": again and replace(again, defects=names.renamed(again.defects)).to_json(),
        }

    def _task(self, board: Board, when: When) -> _Task:
        store, state_dir = self._store, self._store.images.state_dir
        if board.image is None:
            raise DataError("this board has no stored image")
        if when == "now":
            product, model = self._products.live(board.judged_as), self._model.folder
            classifier = self._model.stored_classifier
        else:
            product, model = self._product_then(board), self._model_of(board.model)
            classifier = self._classifier_of(board)
        if product.is_untaught:
            raise DataError(f"{product.name} was not taught from its good boards at that time")
        if not store.references.get(product.name, product.reference):
            product = replace(product, reference=None)
        recipe = StoredRecipe.of(product, store)
        return _Task(
            board,
            store.images.path(board.image),
            recipe,
            model,
            classifier,
            self._config.inspection.runtime,
            None if recipe.basis and recipe.basis.exists() else self._teaching_of(product),
            stored_placements(state_dir, product.placements),
        )

    def _product_then(self, board: Board) -> Product:
        product = product_at(self._store, self._products, board.judged_as, board.recipe_version)
        # The board is from before recipes had versions, so its own record gives the settings.
        if board.recipe_version is None:
            product = replace(
                product,
                golden=board.golden,
                reference=board.reference,
                scale=board.scale,
                from_good_boards=False,
            )
        # A model's own thresholds are tuned at each station, so the record's are the ones to trust.
        return replace(product, thresholds=board.thresholds or product.thresholds)

    def _model_of(self, model_id: str) -> ModelFolder:
        live = self._model.folder
        return live if model_id == live.manifest.id else self._store.models.open(model_id)

    def _with_detector(self, detector_id: str) -> ModelFolder:
        live, kept = self._model.folder, self._store.models
        return live if detector_id == live.manifest.detector_id else kept.with_detector(detector_id)

    def _classifier_of(self, board: Board) -> StoredClassifier | None:
        """Each label makes a new one, so a board is still inspected once its own is gone."""
        try:
            return self._store.classifiers.get(board.classifier) if board.classifier else None
        except ModelError:
            return None

    def _teaching_of(self, product: Product) -> _Teaching | None:
        store = self._store
        if not (version := store.references.get(product.name, product.reference)):
            return None
        files = {board: store.good_boards.file_of(board.sha256) for board in version.boards}
        anchor = product.golden if product.is_drawn_on else None
        return _Teaching(
            list(files.values()),
            [file for board, file in files.items() if board.confirmed],
            store.images.golden_path(anchor) if anchor else None,
            find_backbone(self._config.inspection.backbone),
            self._with_detector(version.model),
        )


def _run(task: _Task) -> Board:
    product = task.recipe.product
    if source := task.teaching:
        reference = teach(
            source.pictures,
            source.backbone,
            source.model,
            confirmed=source.confirmed,
            scale=product.scale,
            anchor=source.anchor,
            outline=product.outline,
            progress=report_progress,
        )
        recipe = recipe_of(product, Recipe(reference=reference))
    else:
        recipe = task.recipe.open()
    recipe = replace(recipe, classifier=task.classifier.open(1) if task.classifier else None)
    inspector = Inspector(task.model, 1, task.runtime)
    inspection = inspector.inspect_file(task.image, recipe)
    loaded = LoadedProduct(product, recipe, None, placements=task.parts)
    board = with_inspection(
        replace(task.board, places=()), inspection, image_size(task.image), loaded, inspector
    )
    return replace(
        board,
        time=time.time(),
        model=task.model.manifest.id,
        classifier=task.classifier.id if task.classifier else "",
        reference=inspection.reference,
        recipe_version=product.version or task.board.recipe_version,
        other_views=(),
    )
