"""The station's models: the live one, the one before, and one that waits for a person."""

import logging
import shutil
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from agent.learning.offers import copy_model
from agent.learning.port import StationPort
from federation.errors import FederationError
from federation.gate import Shortfall
from fileio.atomic import write_atomically
from fileio.state_file import StateFile, VersionedState, read_state
from models.errors import ModelError
from models.folder import MANIFEST, ModelFolder, file_hash

log = logging.getLogger(__name__)

KEEP_EVENTS = 50
FIRST = "the first model"


class ModelEntry(BaseModel):
    id: str
    folder: str
    """Its name under `models/`."""
    source: str
    finding: str = ""
    shortfall: Shortfall = Shortfall()
    needs_approval: bool = False
    time: float = Field(default_factory=time.time)


class ModelEvent(BaseModel):
    text: str
    time: float = Field(default_factory=time.time)


class _State(VersionedState):
    live: ModelEntry | None = None
    previous: ModelEntry | None = None
    waiting: ModelEntry | None = None
    newest: ModelEntry | None = None
    """The last model on offer, kept even if rejected: the last way off a withdrawn model."""
    first: str = ""
    """The hash of the configured first model's manifest, when it was last copied."""
    pinned: bool = False
    withdrawn: tuple[str, ...] = ()
    """The ids of the models that the fleet was rolled back from."""
    resets: int = 0
    """Counts the times that a person turned a model down. Learning alone then starts afresh."""
    note: str = ""
    events: tuple[ModelEvent, ...] = ()


class ModelSlots:
    """Safe from any thread. The line switches first, so a model that fails is never recorded."""

    def __init__(
        self, folder: Path, first: Path, station: StationPort, change_control: bool = False
    ) -> None:
        self._models = folder / "models"
        self._models.mkdir(parents=True, exist_ok=True)
        self._station = station
        self._lock = threading.RLock()
        self._state_file = StateFile(folder / "lineup.json", _State())
        self._alarm = ""
        if self._state_file.damaged:
            # The lost record may have held a pin, so nothing changes until a person has looked.
            self._alarm = "The record of models was damaged. The first model is live, and pinned."
            self._record(self._alarm, pinned=True)
        self._drop_damaged()
        self._load_first_model(first, change_control)
        self.live = self._open(self.live_entry)

    @property
    def state(self) -> _State:
        return self._state_file.value

    @property
    def alarm(self) -> str:
        return self._alarm

    @property
    def runs_withdrawn(self) -> bool:
        """Whether the fleet has withdrawn the model that is live."""
        return self.live_entry.id in self.state.withdrawn

    def _open(self, entry: ModelEntry) -> ModelFolder:
        return ModelFolder.open(self._models / entry.folder)

    def _drop_damaged(self) -> None:
        while self.state.live:
            try:
                self._open(self.state.live)
                return
            except ModelError as error:
                self._alarm = f"An older model is live, because the newer one is damaged: {error}"
                self._record(self._alarm, live=self.state.previous, previous=None)

    def _load_first_model(self, path: Path, change_control: bool) -> None:
        """The line runs a copy, so that an upgrade cannot change its model unseen."""
        live = self.state.live
        if live and any(entry and entry.source != FIRST for entry in (live, self.state.waiting)):
            return
        manifest, mark = ModelFolder.open(path).manifest, file_hash(path / MANIFEST)
        if live and mark == self.state.first:
            return
        copy = self.new_folder()
        for name in (MANIFEST, *manifest.hashes):
            write_atomically(copy / name, (path / name).read_bytes())
        entry = ModelEntry(
            id=manifest.id, folder=copy.name, source=FIRST, needs_approval=change_control
        )
        changed = f"The configured model has changed, to {entry.id}"
        if live is None:
            self._state_file.change(live=entry, first=mark)
        elif change_control or self.state.pinned:
            self._record(f"{changed}, and waits", waiting=entry, first=mark)
        else:
            self._record(f"{changed}, and is live", live=entry, previous=live, first=mark)

    @property
    def live_entry(self) -> ModelEntry:
        assert self.state.live
        return self.state.live

    def _record(self, text: str, **changes: Any) -> None:
        log.info("%s", text)
        events = (ModelEvent(text=text), *self.state.events)[:KEEP_EVENTS]
        self._state_file.change(events=events, **changes)

    def new_folder(self) -> Path:
        """A place for the next model. Leftovers go now, so only one may be in the making."""
        with self._lock:
            state = self.state
            entries = state.live, state.previous, state.waiting, state.newest
            kept = {entry.folder for entry in entries if entry}
            for path in self._models.iterdir():
                if path.name not in kept:
                    shutil.rmtree(path, ignore_errors=True)
        return self._models / uuid.uuid4().hex[:12]

    def offer(self, entry: ModelEntry, instead_of: str) -> bool:
        """Whether it went live. `instead_of` is the id of the model that it was compared with."""
        with self._lock:
            if instead_of != self.live.manifest.id:
                entry = entry.model_copy(update={"needs_approval": True})
            if self.state.pinned or entry.needs_approval:
                why = "the live model is pinned" if self.state.pinned else "it needs approval"
                note = f"{entry.source} waits: {why}"
                self._record(
                    f"Model {entry.id} from {note}", waiting=entry, newest=entry, note=note
                )
                return False
            text = f"Model {entry.id} from {entry.source} is live: {entry.finding}"
            self._switch(entry, text, newest=entry)
            return True

    def refuse(self, source: str, reason: str, note: str, *, supersedes: bool) -> None:
        """`note` goes to the aggregator. A refused release also `supersedes` one that waits."""
        with self._lock:
            waiting = None if supersedes else self.state.waiting
            text = f"The model from {source} is refused, and the live one stays: {reason}"
            self._record(text, note=f"{source} refused: {note}", waiting=waiting)

    def withdraw(self, model_ids: tuple[str, ...]) -> None:
        """Unless pinned, the line leaves such a model for the one before, or the newest."""
        with self._lock:
            if model_ids != self.state.withdrawn:
                self._state_file.change(withdrawn=model_ids)
            if (waiting := self.state.waiting) and waiting.id in model_ids:
                self._record(
                    f"Model {waiting.id} was withdrawn by the fleet", waiting=None, note=""
                )
            state = self.state
            for entry in filter(None, (state.previous, state.waiting, state.newest)):
                if self.runs_withdrawn and not (state.pinned or entry.id in model_ids):
                    text = f"Model {entry.id} is live, as the fleet withdrew {self.live_entry.id}"
                    still_waiting = None if entry is state.waiting else state.waiting
                    with suppress(ModelError):  # its files are damaged
                        self._switch(entry, text, "the fleet", waiting=still_waiting)

    def confirm_live(self) -> None:
        """The newest release is the model that is already live."""
        with self._lock:
            self._state_file.change(waiting=None, newest=self.live_entry, note="")

    def _switch(self, entry: ModelEntry, text: str, by: str = "", **changes: Any) -> None:
        folder = self._open(entry)
        changes = {"previous": self.live_entry, "waiting": None, "note": "", **changes}
        self._station.switch_model(folder, by or entry.source)
        try:
            self._record(text, live=entry.model_copy(update={"time": time.time()}), **changes)
        except OSError:
            self._station.switch_model(self.live)
            raise
        self.live, self._alarm = folder, ""

    def _waiting(self, model_id: str) -> ModelEntry:
        waiting = self.state.waiting
        if waiting is None:
            raise FederationError("no model is waiting")
        if waiting.id != model_id:
            raise FederationError(f"the model waiting is {waiting.id}, not {model_id}")
        return waiting

    def approve(self, model_id: str, by: str) -> None:
        with self._lock:
            entry = self._waiting(model_id)
            self._switch(
                entry, f"Model {entry.id} from {entry.source} is live, approved by {by}", by
            )

    def reject(self, model_id: str, by: str) -> None:
        with self._lock:
            entry = self._waiting(model_id)
            self._record(
                f"Model {entry.id} from {entry.source} was rejected by {by}",
                waiting=None,
                resets=self.state.resets + 1,
                note=f"{entry.source} was rejected at the station",
            )

    def pin(self, pinned: bool, by: str) -> None:
        with self._lock:
            if pinned != self.state.pinned:
                verb = "pinned" if pinned else "unpinned"
                self._record(f"Model {self.live.manifest.id} was {verb} by {by}", pinned=pinned)
                self._alarm = ""
            if not pinned and self.state.waiting:
                self.offer(self.state.waiting, self.live.manifest.id)
            self.withdraw(self.state.withdrawn)

    def roll_back(self, by: str) -> None:
        with self._lock:
            previous, waiting = self.state.previous, self.state.waiting
            if previous is None:
                raise FederationError("there is no previous model to roll back to")
            if previous.id in self.state.withdrawn and not self.state.pinned:
                raise FederationError(f"the fleet has withdrawn {previous.id}; pin the line first")
            self._switch(
                previous,
                f"Model {previous.id} is live again, rolled back by {by}",
                by,
                waiting=waiting and waiting.model_copy(update={"needs_approval": True}),
                resets=self.state.resets + 1,
                note="rolled back at the station",
            )

    def restore(self, model: ModelFolder, by: str) -> None:
        """Put an earlier model on the line, pinned so that the next release does not undo that."""
        with self._lock:
            if model.manifest.id == self.live.manifest.id:
                raise FederationError(f"{model.manifest.id} is the live model")
            # Not `new_folder`, which would delete a model that is in the making.
            copy = copy_model(model, self._models / uuid.uuid4().hex[:12])
            self._switch(
                ModelEntry(id=model.manifest.id, folder=copy.name, source="the history"),
                f"Model {model.manifest.id} is live again and pinned, restored by {by}",
                by,
                waiting=self.state.waiting,
                pinned=True,
                resets=self.state.resets + 1,
                note="an earlier model was restored at the station",
            )


def live_folder(state_dir: Path, first: Path) -> Path:
    """Where the live model is, for another process. It changes nothing."""
    folder = state_dir / "learning"
    try:
        live = read_state(folder / "lineup.json", _State).live
    except (OSError, ValidationError):
        return first
    return folder / "models" / live.folder if live else first
