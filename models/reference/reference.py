"""A taught product: what its good boards look like, and where a frame is unlike them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.images import Image, size_of
from models.reference import storage
from models.reference.calibration import confidence
from models.reference.comparison import Describer
from models.reference.envelope import CellMap
from models.reference.knowledge import GoodBoard, Knowledge
from models.reference.registration import Homography, Mask, projected, zoom
from models.reference.screen import LEAST_SIDE, Screen

Zone = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Compared:
    """Where a board lies in its frame, and how unusual each place on it is."""

    pose: Homography
    """From the template's pixels to the frame's, both at the reference's scale."""
    maps: Mapping[str, CellMap]
    """Standardised scores of each measure, over the canvas's window."""


class Reference:
    """Made by `teach`. Outline, zones and known calls are in the pixels of `golden_picture`."""

    def __init__(self, knowledge: Knowledge, threads: int | None = None) -> None:
        self.knowledge = knowledge
        self._threads = threads
        self._screen = Screen(knowledge.canvas)

    @classmethod
    def open(cls, path: Path | str, threads: int | None = None) -> "Reference":
        """Raises `ModelError` for a file that is missing, damaged or of a newer format."""
        reference = cls.open_quickly(path, threads)
        reference.finish_loading()
        return reference

    @classmethod
    def open_quickly(cls, path: Path | str, threads: int | None = None) -> "Reference":
        """Ready for `clear`. The rest is read by `finish_loading`, or by the first `compare`."""
        return cls(storage.read(Path(path)), threads)

    def finish_loading(self) -> None:
        """Raises `ModelError` if the rest of the file is damaged."""
        comparison = self.knowledge.comparison
        for parts in (comparison.envelopes, comparison.banks, comparison.tolerances):
            list(parts.values())
        assert self._describe

    @cached_property
    def _describe(self) -> Describer:
        return Describer(self.knowledge.canvas, self.knowledge.graphs, self._threads)

    @cached_property
    def single_threaded(self) -> "Reference":
        """The same reference, for several threads that each compare a board of their own."""
        return Reference(self.knowledge, 1)

    def to_bytes(self) -> bytes:
        """The contents of the file that `open` reads."""
        return storage.encode(self.knowledge)

    @property
    def id(self) -> str:
        """The version: it changes with the good boards, the outline, the scale and the model."""
        return self.knowledge.id

    @property
    def model(self) -> str:
        """The id of the model whose calls on the good boards are known."""
        return self.knowledge.model

    @property
    def boards(self) -> tuple[GoodBoard, ...]:
        return self.knowledge.boards

    @property
    def anchored(self) -> bool:
        """False if teaching was given an anchor, and the good boards did not match it."""
        return self.knowledge.anchored

    @property
    def scale(self) -> float:
        return self.knowledge.scale

    @property
    def size_wh(self) -> tuple[int, int]:
        width, height = size_of(self.knowledge.canvas.template)
        return round(width / self.scale), round(height / self.scale)

    @cached_property
    def outline(self) -> tuple[tuple[float, float], ...]:
        corners = projected(self.knowledge.canvas.outline, zoom(1 / self.scale))
        return tuple((x, y) for x, y in corners.round(1).tolist())

    def threshold(self, false_rejects: float) -> float:
        """The confidence from which an unusual place fails a board."""
        return round(float(confidence(self.knowledge.calibration.limit(false_rejects))), 4)

    def golden_picture(self) -> Image:
        """The median good board, at the size of the pictures."""
        return np.asarray(cv2.resize(self.knowledge.canvas.template, self.size_wh), np.uint8)

    def variation_map(self) -> Image:
        """The board in grey, tinted from blue where good boards agree to red where they differ."""
        canvas = self.knowledge.canvas
        levels = np.log2(self.knowledge.variation.clip(2, 64) / 2) * 51
        heat = cv2.resize(levels.astype(np.uint8), canvas.window_wh)
        shift = np.array([[1, 0, canvas.origin_xy[0]], [0, 1, canvas.origin_xy[1]]], float)
        heat = cv2.applyColorMap(
            cv2.warpAffine(heat, shift, size_of(canvas.template)), cv2.COLORMAP_TURBO
        )
        grey = cv2.cvtColor(cv2.cvtColor(canvas.template, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        tinted = cv2.copyTo(cv2.addWeighted(grey, 0.45, heat, 0.55, 0), canvas.board, grey // 2)
        return np.asarray(cv2.resize(tinted, self.size_wh), np.uint8)

    def clear(self, frame: Image, ignore: Sequence[Zone] = ()) -> Homography | None:
        """The pose of a board whose pixels alone rule a fault out, else None. See `compare`."""
        known = self.knowledge
        if min(size_of(frame)) < LEAST_SIDE:
            return None
        pose = self._screen.clear(frame, self._hidden(ignore))
        return (
            None if pose is None else known.admission.admit(known.canvas, frame, self.scale, pose)
        )

    def compare(self, frame: Image, ignore: Sequence[Zone] = ()) -> Compared:
        """`frame` is at the reference's scale. Raises `DataError` for one that cannot be judged."""
        known = self.knowledge
        pose = known.admission.admit(known.canvas, frame, self.scale)
        board = self._describe(known.canvas.view(frame, pose, self._hidden(ignore)))
        scores = known.comparison.scores(board)
        maps = {name: known.calibration.standardised(name, cells) for name, cells in scores.items()}
        return Compared(pose, maps)

    def _hidden(self, zones: Sequence[Zone]) -> Mask | None:
        if not zones:
            return None
        canvas = self.knowledge.canvas
        left, top = canvas.origin_xy
        hidden = np.zeros(canvas.window_wh[::-1], np.uint8)
        in_window = Boxes.of(zones, ["zone"] * len(zones)).moved(self.scale, (-left, -top))
        for left, top, right, bottom in (
            in_window.clipped(canvas.window_wh).xyxy.round().astype(int)
        ):
            hidden[top:bottom, left:right] = 1
        return hidden
