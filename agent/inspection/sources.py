"""All of a station's sources: `[source]`, and one for each table under `[sources]`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from agent.capture.camera import CameraSource
from agent.capture.folder.listing import Sighting
from agent.capture.folder.queue import Arrival
from agent.capture.folder.source import FolderSource
from agent.capture.source import Capture, Source, Submit, Trigger, TriggerContext
from agent.config import AgentConfig
from agent.inspection.changeover_log import ChangeoverLog
from agent.outputs.handshake import Handshake
from agent.store import Store
from agent.store.boards import FileMark


class Sources(Source):
    """Starts and stops all sources. Only `[source]` announces boards; the others add views."""

    def __init__(
        self,
        config: AgentConfig,
        store: Store,
        handshake: Handshake,
        changeovers: ChangeoverLog,
        submit: Submit,
        file_mark: Callable[[bytes], FileMark | None],
    ) -> None:
        self._handshake = handshake
        self._all: list[Source] = []
        self.cameras: dict[str, CameraSource] = {}
        """By table, with that of `[source]` empty."""
        for table, source in config.all_sources().items():

            def submit_as(capture: Capture, table: str = table) -> None:
                submit(replace(capture, source=table))

            def arrival_of(file: Sighting, is_live: bool, table: str = table) -> Arrival:
                context = handshake.take_context() if is_live and not table else TriggerContext()
                return Arrival(changeovers.of_file(table, file, is_live), context)

            if source.is_camera:
                self.cameras[table] = CameraSource(source, config.state_dir, submit_as, table)
                self._all.append(self.cameras[table])
            elif source.kind == "folder":
                ticket = handshake.open_ticket if table else handshake.board_arrived
                self._all.append(
                    FolderSource(source, store, submit_as, file_mark, ticket, arrival_of, table)
                )
        self.takes_requests = config.source.takes_requests
        if self.takes_requests:
            handshake.request_picture = self.request

    def start(self) -> None:
        for source in self._all:
            source.start()

    def stop(self) -> None:
        with ExitStack() as stack:
            for source in self._all:
                stack.callback(source.stop)

    def problem(self) -> str | None:
        return next(filter(None, (source.problem() for source in self._all)), None)

    def request(self, trigger: Trigger) -> Capture:
        """Fire every camera that takes requests. Returns the capture of `[source]`."""
        if trigger.ticket is None:
            trigger = self._handshake.announce(trigger)
        first = self.cameras[""].request(trigger)
        for table, camera in self.cameras.items():
            if table and camera.takes_requests:
                camera.request(trigger, after=first)
        return first
