"""The classifier inside the class-agnostic models that a station trains alone.

Such a detector names nothing, so the gate can score it only together with a classifier. That one
has not learnt the hold-out. On the line, the present examples replace this station's share.
"""

import threading
from functools import partial
from pathlib import Path

from agent.learning.contributions import Contributions
from agent.learning.job_runner import JobRunner
from agent.learning.selection import split
from export.fleet_classifier import with_pooled_sums
from models.classifier import Examples, Sums
from models.classifier.storage import read_sums
from models.folder import Manifest, ModelFolder
from models.networks.architectures import architecture_named


class OwnNames:
    """Writes the station's examples into its candidates, and remembers which each one holds."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner
        self._contributions = Contributions(runner.folder / "alone")

    def share_of(self, model: Manifest) -> Sums:
        """The part of a model's sums that came from this station."""
        return Sums.of(self._contributions.part_of(model))

    def add_to(self, path: Path, parent: ModelFolder, stop: threading.Event) -> None:
        """Give a candidate its `parent`'s sums, with today's examples in place of earlier ones."""
        runner, candidate = self._runner, ModelFolder.open(path)
        if not architecture_named(candidate.manifest.architecture).class_agnostic:
            return
        boards = runner.station.labelled_boards()
        training = {one.key for one in split(boards, runner.config.hold_out.share, 0).training}
        names = candidate.manifest.classes
        by_board = runner.station.examples.by_board((*names, *parent.manifest.names))
        examples = Examples.join(own for key, own in by_board if key in training)
        inherited = read_sums(parent) - self.share_of(parent.manifest)
        own_id, own = self._contributions.offer(examples, names, parent.manifest)
        call = partial(with_pooled_sums, candidate, inherited + Sums.of(own), [own_id], path, None)
        runner.run("adding the names", call, stop)
