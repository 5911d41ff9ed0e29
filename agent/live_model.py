"""The model that is on the line."""

import logging

from agent.store.classifiers import OwnClassifier, StoredClassifier
from models.folder import SUMS, ModelFolder
from models.inspector import Inspector, Recipe
from service.memory import release_freed_memory

log = logging.getLogger(__name__)


def sums_hash(model: ModelFolder) -> str:
    """The same for models whose classifiers are the same. It is empty for one that has none."""
    return model.manifest.hashes.get(SUMS, "")


class LiveModel:
    """Holds the inspector that the next board gets. Call `switch` once before any other use."""

    inspector: Inspector
    """Replaced as a whole, so read it once for each board."""

    def __init__(self, threads: int, runtime: str) -> None:
        self.threads = threads
        self._runtime = runtime
        self._own: tuple[OwnClassifier | None, str] = None, ""

    @property
    def folder(self) -> ModelFolder:
        """The live model's files and manifest."""
        return self.inspector.folder

    @property
    def classes(self) -> list[str]:
        """The defect classes that the live model knows."""
        return list(self.folder.manifest.classes)

    @property
    def classifier(self) -> OwnClassifier | None:
        """The station's own, which names calls in place of the model's.

        It includes the model's sums, so it lapses when a model with other sums goes live.
        """
        classifier, for_sums = self._own
        return classifier if for_sums == sums_hash(self.folder) else None

    @property
    def stored_classifier(self) -> StoredClassifier | None:
        """The station's own classifier, in the form that a child process can open."""
        return own.stored if (own := self.classifier) else None

    def prepare(self, recipe: Recipe) -> None:
        """Work out now, on the caller's thread, what a recipe's first board would wait for."""
        if recipe.reference:
            recipe.prepare(self.classifier or self.inspector.classifier)

    def switch_classifier(self, classifier: OwnClassifier | None, for_sums: str) -> None:
        """Name the next board's calls with this one, while the model has these sums."""
        self._own = classifier, for_sums

    def switch(self, folder: ModelFolder) -> None:
        """Inspect the next board with this model, or raise `ModelError` and change nothing."""
        inspector = Inspector(folder, threads=self.threads, runtime=self._runtime)
        inspector.warm_up()
        inspector.self_check()
        self.inspector = inspector
        release_freed_memory()  # otherwise each of the first several models adds some megabytes
        log.info("Inspecting with model %s", folder.manifest.id)
