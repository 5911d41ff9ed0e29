"""The station's models: the live one, the one before, and one that waits for a person."""

import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from agent.learning.port import StationPort
from federation.errors import FederationError
from federation.gate import Shortfall
from federation.wire.fields import LostRounds
from federation.wire.messages import Release
from fileio.atomic import write_atomically
from fileio.hashing import file_hash
from fileio.state_file import StateFile, VersionedState, read_state
from models.errors import ModelError
from models.folder import MANIFEST, ModelFolder

log = logging.getLogger(__name__)

KEEP_EVENTS = 50
FIRST = "the first model"


class ModelEntry(BaseModel):
    """A model that the station keeps, with where it came from and how it was judged."""

    id: str
    folder: str
    """Its name under `models/`."""
    source: str
    finding: str = ""
    shortfall: Shortfall = Shortfall()
    needs_approval: bool = False
    release: int | None = None
    """The number of a later release than its `source`, which has the same model."""
    trained_to_round: int | None = None
    """The last round that its detector has learnt from, where that is known."""
    lost_rounds: LostRounds = ()
    detector_from: str | None = None
    """If the station has only added names to another model, that model's id."""
    proved_against: str | None = None
    """The id of the detector that it was proved to replace, or that it has itself."""
    time: float = Field(default_factory=time.time)

    def is_among(self, model_ids: Collection[str]) -> bool:
        """Whether it is one of these models, or was made from one by adding names."""
        return self.id in model_ids or self.detector_from in model_ids

    def with_names(self, model: ModelFolder, source: str) -> "ModelEntry":
        """The entry of a copy of this model that has other names and the same detector."""
        return ModelEntry(
            id=model.manifest.id,
            folder=model.path.name,
            source=source,
            finding="only its names are new",
            shortfall=self.shortfall,
            trained_to_round=self.trained_to_round,
            lost_rounds=self.lost_rounds,
            detector_from=self.detector_from or self.id,
            proved_against=model.manifest.detector_id,
        )


class ModelEvent(BaseModel):
    """One line of the history on the Model page."""

    text: str
    time: float = Field(default_factory=time.time)


class _State(VersionedState):
    live: ModelEntry | None = None
    previous: ModelEntry | None = None
    waiting: ModelEntry | None = None
    newest: ModelEntry | None = None
    """The last model that passed. It is kept even if rejected, to replace a withdrawn one."""
    newest_id: str = ""
    """The id of that model, or of a later release that was refused."""
    replaced: ModelEntry | None = None
    """The model that the live one replaced with no proof, until that proof has been made up."""
    first: str = ""
    """The hash of the configured first model's manifest, when it was last copied."""
    pinned: bool = False
    withdrawn: tuple[str, ...] = ()
    """The ids of the models that the fleet was rolled back from."""
    resets: int = 0
    """Counts the times that a person turned a model down. Learning alone then starts afresh."""
    note: str = ""
    """Why the newest model was last left off the line."""
    went_live: tuple[str, ...] = ()
    """The sources of the last models that were on the line."""
    events: tuple[ModelEvent, ...] = ()


class ModelSlots:
    """Keeps the station's models, and switches the line between them. Safe from any thread.

    The line switches before the record does, so a model that fails to load is never recorded.
    """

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
        self.live = self.open(self.live_entry)

    @property
    def state(self) -> _State:
        return self._state_file.value

    @property
    def alarm(self) -> str:
        return self._alarm

    @property
    def note(self) -> str:
        """Why the line is not on the newest model. It is empty if it is."""
        return "" if self.live_entry.id == self.state.newest_id else self.state.note

    @property
    def runs_withdrawn(self) -> bool:
        """Whether the fleet has withdrawn the model that is live."""
        return self.live_entry.is_among(self.state.withdrawn)

    def open(self, entry: ModelEntry) -> ModelFolder:
        """An entry's model. Raises `ModelError` if its files are damaged."""
        return ModelFolder.open(self._models / entry.folder)

    def _drop_damaged(self) -> None:
        while self.state.live:
            try:
                self.open(self.state.live)
                return
            except ModelError as error:
                self._alarm = f"An older model is live, because the newer one is damaged: {error}"
                self._record(self._alarm, live=self.state.previous, previous=None)

    def _load_first_model(self, path: Path, change_control: bool) -> None:
        """Copy the configured model, if it is new, so that no upgrade changes the line unseen."""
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
            id=manifest.id,
            folder=copy.name,
            source=FIRST,
            needs_approval=change_control,
            trained_to_round=0,
        )
        changed = f"The configured model has changed, to {entry.id}"
        if live is None:
            self._state_file.change(live=entry, first=mark)
        elif change_control or self.state.pinned:
            self._record(f"{changed}, and waits", waiting=entry, first=mark)
        else:
            text, replaced = f"{changed}, and is live", self.state.replaced or live
            self._record(text, live=entry, previous=live, replaced=replaced, first=mark)

    @property
    def live_entry(self) -> ModelEntry:
        assert self.state.live
        return self.state.live

    def _record(self, text: str, **changes: Any) -> None:
        log.info("%s", text)
        events = (ModelEvent(text=text), *self.state.events)[:KEEP_EVENTS]
        self._state_file.change(events=events, **changes)

    def new_folder(self) -> Path:
        """A path for the next model. It deletes unrecorded folders, so make one model at a time."""
        with self._lock:
            state = self.state
            entries = state.live, state.previous, state.waiting, state.newest, state.replaced
            kept = {entry.folder for entry in entries if entry}
            for path in self._models.iterdir():
                if path.name not in kept:
                    shutil.rmtree(path, ignore_errors=True)
        return self._models / uuid.uuid4().hex[:12]

    def offer(self, entry: ModelEntry, instead_of: str, keep_waiting: bool = False) -> bool:
        """Put a model on the line, or leave it waiting, and say whether it went live.

        `instead_of` is the id of the model that it was compared with. It takes the place of any
        model that waits, unless `keep_waiting`.
        """
        with self._lock:
            if instead_of != self.live.manifest.id:
                entry = entry.model_copy(update={"needs_approval": True})
            kept = self.state.waiting if keep_waiting else None
            newest: dict[str, Any] = {"newest": entry, "newest_id": entry.id}
            if kept:
                newest = {"note": self.state.note}
            if not (self.state.pinned or entry.needs_approval):
                text = f"Model {entry.id} from {entry.source} is live: {entry.finding}"
                self._switch(entry, text, waiting=kept, **newest)
                return True
            if not kept:
                why = "the live model is pinned" if self.state.pinned else "it needs approval"
                note = f"{entry.source} waits: {why}"
                self._record(f"Model {entry.id} from {note}", waiting=entry, note=note, **newest)
            return False

    def replace_waiting(self, old: ModelEntry, new: ModelFolder) -> None:
        """If `old` still waits, let a copy of it with other names wait instead."""
        with self._lock:
            if self.state.waiting == old:
                names = old.with_names(new, old.source)
                changes = names.model_dump(include={"id", "folder", "detector_from"})
                entry = old.model_copy(update=changes)
                self._state_file.change(waiting=entry, newest=entry, newest_id=entry.id)

    def refuse(self, source: str, reason: str, **changes: Any) -> None:
        """Record that a model failed the station's checks."""
        with self._lock:
            text = f"The model from {source} is refused, and the live one stays: {reason}"
            self._record(text, **changes)

    def refuse_release(self, source: str, model_id: str, reason: str, note: str) -> None:
        """Refuse a release, and drop any earlier one that waits. `note` goes to the aggregator."""
        note = f"{source} refused: {note}"
        self.refuse(source, reason, note=note, newest_id=model_id, waiting=None)

    def withdraw(self, model_ids: tuple[str, ...]) -> None:
        """Record the withdrawn models, and take one that is live off the line unless pinned."""
        with self._lock:
            if model_ids != self.state.withdrawn:
                self._state_file.change(withdrawn=model_ids)
            if (waiting := self.state.waiting) and waiting.id in model_ids:
                self._record(
                    f"Model {waiting.id} was withdrawn by the fleet", waiting=None, note=""
                )
            state = self.state
            for entry in filter(None, (state.previous, state.waiting, state.newest)):
                if self.runs_withdrawn and not (state.pinned or entry.is_among(model_ids)):
                    text = f"Model {entry.id} is live, as the fleet withdrew {self.live_entry.id}"
                    still_waiting = None if entry is state.waiting else state.waiting
                    with suppress(ModelError):  # its files are damaged
                        self._switch(entry, text, "the fleet", waiting=still_waiting)

    def renumber(self, reissued: Mapping[str, int]) -> None:
        """Give the kept models the numbers under which the fleet has released them again."""
        with self._lock:
            for role in ("live", "previous", "waiting", "newest"):
                entry = getattr(self.state, role)
                if entry and (number := reissued.get(entry.id, entry.release)) != entry.release:
                    self._state_file.change(**{role: entry.model_copy(update={"release": number})})

    def confirm_live(self, release: Release) -> None:
        """Record that the newest release has the model that is already live."""
        with self._lock:
            changes = release.model_dump(include={"trained_to_round", "lost_rounds"})
            changes |= {"release": release.sequence, "detector_from": None}
            live = self.live_entry.model_copy(update=changes)
            self._state_file.change(
                live=live, waiting=None, newest=live, newest_id=live.id, note=""
            )

    def _switch(self, entry: ModelEntry, text: str, by: str = "", **changes: Any) -> None:
        folder = self.open(entry)
        changes = {"previous": self.live_entry, "waiting": None, "note": "", **changes}
        changes["went_live"] = (entry.source, *self.state.went_live)[:KEEP_EVENTS]
        if entry.proved_against != self.live.manifest.detector_id:
            changes["replaced"] = self.state.replaced or self.live_entry
        self._station.switch_model(folder, by or entry.source)
        try:
            self._record(text, live=entry.model_copy(update={"time": time.time()}), **changes)
        except OSError:
            self._station.switch_model(self.live)
            raise
        self.live, self._alarm = folder, ""

    def make_up_proof(self, is_cancelled: Callable[[], bool]) -> None:
        """Prove a model that went live unproved, as in a rollback, against the one it replaced.

        Raises what `StationPort.prove_model` does.
        """
        with self._lock:
            replaced, live = self.state.replaced, self.live
        if replaced is None:
            return
        with suppress(ModelError):  # its files are damaged, so there is nothing to compare with
            self._station.prove_model(live, is_cancelled, self.open(replaced))
        with self._lock:
            if self.live is live:
                self._state_file.change(replaced=None)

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

    def pin(self, pinned: bool, by: str, seen: tuple[str, str | None] | None = None) -> None:
        """Pin or unpin. `seen` are the ids of the live and waiting models that a person saw."""
        with self._lock:
            waiting = self.state.waiting
            if seen and seen != (self.live_entry.id, waiting and waiting.id):
                raise FederationError("the live or the waiting model has changed; look again")
            if pinned != self.state.pinned:
                verb = "pinned" if pinned else "unpinned"
                self._record(f"Model {self.live.manifest.id} was {verb} by {by}", pinned=pinned)
                self._alarm = ""
            if not pinned and self.state.waiting:
                self.offer(self.state.waiting, self.live.manifest.id)
            self.withdraw(self.state.withdrawn)

    def roll_back(self, by: str, to: str | None = None) -> None:
        """Swap the live model with the previous one, whose id must be `to` if that is given."""
        with self._lock:
            previous, waiting = self.state.previous, self.state.waiting
            if previous is None:
                raise FederationError("there is no previous model to roll back to")
            if to not in (None, previous.id):
                raise FederationError(f"the previous model is {previous.id}, not {to}")
            if previous.is_among(self.state.withdrawn) and not self.state.pinned:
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
            copy = model.copy_to(self._models / uuid.uuid4().hex[:12])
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
