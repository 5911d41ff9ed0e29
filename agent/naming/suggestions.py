"""For a technician: the names that some boxes are most like, and which boxes are alike."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from agent.board import Board
from agent.live_model import LiveModel
from agent.store import Store
from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import read_image, size_of
from export.classifier import backbone_graph
from models.backbone.weights import find_backbone
from models.classifier import Classifier, FeatureExtractor, Naming, Scene
from models.classifier.features import Vectors
from models.golden.geometry import corners_of, homography_of, zoomed
from models.golden.template import Template

Box = tuple[float, float, float, float]
_Outline = tuple[tuple[float, float], ...]

_MOST_SECONDS = 4.0
"""For grouping one page. Features are remembered, so the next look at it gets further."""
_APART = 0.55
"""Groups are at least this far apart on average, as a cosine distance."""


class Suggestions:
    """Looks at stored boards by their records, so that it loads no product's reference.

    Its methods raise `ModelError` on a station that lacks the backbone's weights.
    """

    def __init__(self, store: Store, model: LiveModel, backbone_folder: Path | None) -> None:
        self._store = store
        self._model = model
        self._backbone_folder = backbone_folder
        self._extractor: FeatureExtractor | None = None
        self._vector = lru_cache(maxsize=2000)(self._computed)
        self._classifier = lru_cache(maxsize=1)(self._opened)
        self._scene = lru_cache(maxsize=1)(self._scene_of)

    def grouped(self, boxes: Sequence[tuple[Board, Box]]) -> list[list[int]]:
        """Group the indices of boxes that look alike. Any that time did not reach come last."""
        deadline, vectors = time.monotonic() + _MOST_SECONDS, {}
        for index, (board, box) in enumerate(boxes):
            if time.monotonic() < deadline:
                with suppress(DataError):  # clean-up has just removed its picture
                    vectors[index] = self._vector(board.id, box)
        seen, rest = list(vectors), [at for at in range(len(boxes)) if at not in vectors]
        groups = [[seen[at] for at in group] for group in _clusters(list(vectors.values()))]
        return [*groups, rest] if rest else groups

    def naming(self, boxes: Sequence[tuple[Board, Box]], classifier_id: str) -> Naming:
        """One row for all of the boxes together, over every name that has an example.

        With no `classifier_id`, the names are those of the model's classifier, if it has one.
        """
        of_the_model = self._model.inspector.classifier
        if not (classifier := self._classifier(classifier_id) if classifier_id else of_the_model):
            return Naming((), np.zeros((1, 0), np.float32))
        each = [
            classifier.naming(self._scene(board.id), Boxes.of([box], [""])).resemblance
            for board, box in boxes
        ]
        return Naming(classifier.head.names, np.mean(each, axis=0), classifier.head.least)

    def _opened(self, classifier_id: str) -> Classifier:
        return self._store.classifiers.get(classifier_id).open(1, every_name=True)

    def _computed(self, board_id: int, box: Box) -> Vectors:
        if self._extractor is None:
            self._extractor = FeatureExtractor(
                backbone_graph(self._model.folder, self._weights()), 1
            )
        vectors = self._extractor.of_calls(self._scene(board_id), Boxes.of([box], [""]))
        return np.asarray(vectors[0])

    def _weights(self) -> Path | None:
        has_its_own = self._model.folder.manifest.examples
        return None if has_its_own else find_backbone(self._backbone_folder, "naming")

    def _scene_of(self, board_id: int) -> Scene:
        store, board = self._store, self._store.boards.get(board_id)
        if not (board and board.image):
            raise DataError("that board has no stored image")
        scale = board.scale or self._model.folder.manifest.scale_for((board.width, board.height))
        image = read_image(store.images.path(board.image), scale)
        if not (board.golden and board.to_frame):
            return Scene(image, None, scale)
        version = store.references.get(board.judged_as, board.reference)
        outline = version.outline if version else ()
        template = _template(store.images.golden_path(board.golden), outline, scale)
        pose = zoomed(homography_of(np.array(board.to_frame)), scale)
        return Scene(image, template.laid_over(image, pose), scale)


@lru_cache(maxsize=2)
def _template(golden: Path, outline: _Outline, scale: float) -> Template:
    image = read_image(golden, scale)
    return Template(image, np.array(outline) * scale if outline else corners_of(size_of(image)))


def _clusters(vectors: Sequence[Vectors]) -> list[list[int]]:
    """Indices by group, the largest first. Within one, like lies next to like.

    This is agglomerative clustering with average linkage.
    """
    if len(vectors) < 2:
        return [[0]] * len(vectors)
    from scipy.cluster import hierarchy  # only a station on which the gallery is used loads it

    tree = hierarchy.linkage(np.array(vectors, float), "average", "cosine", optimal_ordering=True)
    group_of = hierarchy.fcluster(tree, _APART, "distance")
    groups: dict[int, list[int]] = {}
    for index in hierarchy.leaves_list(tree).tolist():
        groups.setdefault(group_of[index], []).append(index)
    return sorted(groups.values(), key=len, reverse=True)
