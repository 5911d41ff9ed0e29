"""How the station stands, as its pages, its metrics and the plant's broker report it."""

import sqlite3
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from agent.capture.camera import CameraSource
from agent.config import AgentConfig
from agent.inspection.line_settings import LineSettings
from agent.inspection.loop import InspectionLoop
from agent.live_model import LiveModel
from agent.monitoring.alarms import Alarms
from agent.outputs.screen import ScreenOutput
from agent.products.registry import ProductRegistry
from agent.store import Store


def station_state(
    config: AgentConfig,
    model: LiveModel,
    products: ProductRegistry,
    line: LineSettings,
    alarms: Alarms,
) -> dict[str, Any]:
    """What changes seldom, and needs no database."""
    return {
        "name": config.name,
        "model": model.folder.manifest.id,
        "product": products.active,
        "shadow": line.shadow,
        "lot": line.lot,
        "alarms": [asdict(alarm) for alarm in alarms.active()],
    }


@dataclass(frozen=True)
class StatusReport:
    """Reports the station's state with its counts, as `/api/status` gives them."""

    state: Callable[[], dict[str, Any]]
    store: Store
    loop: InspectionLoop
    screen: ScreenOutput
    camera: CameraSource | None

    def __call__(self) -> dict[str, Any]:
        return {
            **self.state(),
            **self._counts(),
            "boards_inspected": self.screen.boards_inspected,
            "backlog": self.loop.backlog,
            "live": self.camera and self.camera.live_frame() is not None,
            "camera_size": self.camera and self.camera.feed.size_wh,
        }

    def _counts(self) -> dict[str, Any]:
        midnight = time.mktime((*time.localtime()[:3], 0, 0, 0, 0, 0, -1))
        try:
            return {
                "today": self.store.quality.totals(midnight),
                "alerts": self.store.alerts.count(),
                "waiting": self.store.queue.count(),
                "labelled": self.store.labels.count(),
            }
        except sqlite3.Error:  # the page must still get the alarm that tells of this
            return dict.fromkeys(("today", "alerts", "waiting", "labelled"))
