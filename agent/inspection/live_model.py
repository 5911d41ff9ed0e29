"""The model that is on the line."""

import logging

from models.folder import ModelFolder
from models.inspector import Inspector
from service.memory import release_freed_memory

log = logging.getLogger(__name__)


class LiveModel:
    """Holds the inspector that the next board gets. Call `switch` once before any other use."""

    inspector: Inspector
    """Replaced as a whole, so read it once for each board."""

    def __init__(self, threads: int, runtime: str) -> None:
        self._threads = threads
        self._runtime = runtime

    @property
    def folder(self) -> ModelFolder:
        """The live model's files and manifest."""
        return self.inspector.folder

    @property
    def classes(self) -> list[str]:
        """The defect classes that the live model knows."""
        return list(self.folder.manifest.classes)

    def switch(self, folder: ModelFolder) -> None:
        """Inspect the next board with this model, or raise `ModelError` and change nothing."""
        inspector = Inspector(folder, threads=self._threads, runtime=self._runtime)
        inspector.warm_up()
        inspector.self_check()
        self.inspector = inspector
        release_freed_memory()  # otherwise each of the first several models adds some megabytes
        log.info("Inspecting with model %s", folder.manifest.id)
