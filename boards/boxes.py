"""The one boxes type, for labels and detections alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes in upright image pixels. Classes go by name, never by position.

    `xyxy` has shape (N, 4) and `confidence` (N,). A person's label has confidence 1.
    """

    xyxy: Floats
    labels: tuple[str, ...]
    confidence: Floats

    @classmethod
    def of(
        cls, xyxy: ArrayLike = (), labels: Iterable[str] = (), confidence: ArrayLike | None = None
    ) -> "Boxes":
        """Build from any array-likes. With no arguments, no boxes."""
        corners = np.asarray(xyxy, np.float32).reshape(-1, 4)
        names = tuple(labels)
        scores = np.asarray(np.ones(len(names)) if confidence is None else confidence, np.float32)
        if not len(corners) == len(names) == len(scores):
            raise ValueError(f"{len(corners)} boxes, {len(names)} labels, {len(scores)} scores")
        return cls(corners, names, scores)

    @classmethod
    def join(cls, parts: Sequence["Boxes"]) -> "Boxes":
        if not parts:
            return cls.of()
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            tuple(label for part in parts for label in part.labels),
            np.concatenate([part.confidence for part in parts]),
        )

    @classmethod
    def from_json(cls, rows: Sequence[Mapping[str, Any]]) -> "Boxes":
        return cls.of(
            [row["xyxy"] for row in rows],
            [row["label"] for row in rows],
            [row.get("confidence", 1.0) for row in rows],
        )

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "confidence": round(score, 4), "xyxy": [round(v, 1) for v in box]}
            for label, score, box in zip(
                self.labels, self.confidence.tolist(), self.xyxy.tolist(), strict=True
            )
        ]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: ArrayLike | slice) -> "Boxes":
        """Select by mask, indices or slice."""
        if not isinstance(keep, slice):
            keep = np.asarray(keep)
            keep = keep if keep.size else slice(0)
        index = np.arange(len(self))[keep].reshape(-1)
        return Boxes(self.xyxy[index], tuple(self.labels[i] for i in index), self.confidence[index])

    @property
    def centres_xy(self) -> Floats:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def sizes_wh(self) -> Floats:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def moved(self, scale: float = 1.0, shift_xy: tuple[float, float] = (0, 0)) -> "Boxes":
        """Multiply by `scale`, then shift."""
        xyxy = self.xyxy * scale + np.tile(shift_xy, 2)
        return Boxes(xyxy.astype(np.float32), self.labels, self.confidence)

    def warped(self, transform: NDArray[Any]) -> "Boxes":
        """The bounding boxes after a (2, 3) affine transform or a (3, 3) homography."""
        corners = (
            self.xyxy[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ transform[:, :2].T + transform[:, 2]
        )
        if len(transform) == 3:
            corners = corners[..., :2] / corners[..., 2:]
        xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        return Boxes(xyxy.astype(np.float32), self.labels, self.confidence)

    def clipped(self, size_wh: tuple[int, int]) -> "Boxes":
        xyxy = np.clip(self.xyxy, 0, np.tile(size_wh, 2))
        return Boxes(xyxy.astype(np.float32), self.labels, self.confidence)


def intersections(a_xyxy: Floats, b_xyxy: Floats) -> Floats:
    """The (A, B) areas that each pair of boxes shares."""
    a, b = a_xyxy.T[:, :, None], np.ascontiguousarray(b_xyxy.T)[:, None]
    width, height = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    return width * height


def areas(xyxy: Floats) -> Floats:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)


def iou(a_xyxy: Floats, b_xyxy: Floats) -> Floats:
    """The (A, B) intersection over union of each pair of boxes."""
    shared = intersections(a_xyxy, b_xyxy)
    union = areas(a_xyxy)[:, None] + areas(b_xyxy)[None] - shared
    return np.divide(shared, np.maximum(union, 1e-9), dtype=np.float32)
