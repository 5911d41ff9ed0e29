"""From a capture to its verdicts. Whatever goes wrong on the way, the verdict is `error`."""

import logging
import time
import uuid
from contextlib import suppress
from dataclasses import replace

from agent.board import Board
from agent.capture import serials
from agent.capture.picture_reader import PictureReader
from agent.capture.source import Capture, LineSetup
from agent.config import AgentConfig
from agent.inspection import changeover
from agent.inspection.usual_pictures import UsualPictures
from agent.inspection.view_result import InspectedBoard, ViewResult
from agent.inspection.views import ViewJoiner
from agent.products.geometry import places_of
from agent.products.panel_finder import Cutout, Picture
from agent.products.registry import LoadedProduct, ProductRegistry
from agent.store.classifiers import OwnClassifier
from agent.store.names import Names
from agent.store.products import Product
from boards.errors import DataError
from boards.images import decode_image, encoded_size, size_of
from models.frame import Frame
from models.golden.frame_check import Conditions
from models.image_quality import UnfitPicture
from models.inspector import Inspection, Inspector
from models.networks.architectures import UNNAMED

log = logging.getLogger(__name__)


class CaptureInspector:
    """Inspects each capture as its product requires. For the inspection thread alone."""

    def __init__(
        self,
        config: AgentConfig,
        products: ProductRegistry,
        names: Names,
        joiner: ViewJoiner,
        usual_pictures: UsualPictures,
    ) -> None:
        self._config = config
        self._products = products
        self._names = names
        self._joiner = joiner
        self._usual_pictures = usual_pictures
        self._sources = config.all_sources()
        self._readers = {table: PictureReader(source) for table, source in self._sources.items()}

    def inspect(
        self, capture: Capture, inspector: Inspector, classifier: OwnClassifier | None, shadow: bool
    ) -> tuple[ViewResult, list[Product]]:
        """The verdicts, and all views of their product. There are none if that is not known."""
        is_camera = self._sources[capture.source].is_camera
        pattern = None if is_camera else self._config.serial.file_name_pattern
        board = Board(
            uuid.uuid4().hex,
            time.time(),
            "error",
            source=capture.name,
            serial=serials.tidy(capture.trigger.serial)
            or serials.from_file_name(capture.name, pattern),
            model=inspector.folder.manifest.id,
            classifier=classifier.stored.id if classifier else "",
            shadow=shadow,
            lot=capture.trigger.context.lot,
            frame_id=capture.frame_id,
        )
        views: list[Product] = []
        view = None
        try:
            views = self._products.live_views(self._product_of(capture, board.serial))
            board = replace(board, product=views[0].name)
            if (view := self._view_of(capture, board.serial, views)) is None:
                if is_camera:
                    return ViewResult(capture, ()), views
                raise DataError(f"{board.product} has no view from sources.{capture.source}")
            board = replace(
                board,
                view=view.view if len(views) > 1 else "",
                recipe=view.name if view.view_of else "",
                recipe_version=view.version,
            )
            if capture.error:
                raise DataError(capture.error)
            loaded = self._products.load_settings(view)
            loaded = replace(loaded, recipe=replace(loaded.recipe, classifier=classifier))
            return self._inspect(capture, board, loaded, inspector), views
        except DataError as error:
            reason = capture.error or str(error)
        except Exception as error:
            log.exception("Inspecting %s failed", capture.name)
            reason = capture.error or f"inspection failed: {error!r}"
        return _error_result(capture, replace(board, reason=reason), view), views

    def _product_of(self, capture: Capture, serial: str) -> str:
        def read() -> list[str]:
            if serial or capture.error or not self._config.serial.barcode:
                return [serial] if serial else []
            image = capture.frame
            image = decode_image(capture.data or b"", capture.name) if image is None else image
            codes = serials.read_codes(image, self._config.serial.barcode_pattern)
            return [code.serial for code in codes]

        waiting = self._joiner.find(capture, serial)
        if waiting and capture.source:
            return waiting.views[0].name
        if asked := changeover.asked_for(capture, self._sources[capture.source].by_product):
            return self._products.named(asked).name
        if waiting:
            return waiting.views[0].name
        product = changeover.by_serial(self._products, read)
        setup = capture.trigger.setup or LineSetup()
        return product.name if product else setup.product

    def _view_of(self, capture: Capture, serial: str, views: list[Product]) -> Product | None:
        waiting = self._joiner.find(capture, serial, views[0].name)
        return changeover.choose_view(capture, views, waiting.results if waiting else ())

    def _inspect(
        self, capture: Capture, board: Board, loaded: LoadedProduct, inspector: Inspector
    ) -> ViewResult:
        """Inspect each board in the picture. A single board is a panel of one, with no position."""
        frame, picture = self._read(capture, loaded)
        given, codes = serials.tidy(capture.trigger.serial), []
        if self._config.serial.barcode and (loaded.product.layout or not given):
            codes = serials.read_codes(frame.at(1.0), self._config.serial.barcode_pattern)
        cutouts = [Cutout(frame, picture)]
        if loaded.product.layout:
            scale = loaded.working_scale(inspector.folder.manifest)
            finder = self._products.panel_finder(loaded.product, scale)
            cutouts, codes = finder.cut(frame, codes, loaded.template)
        serial = given or (codes[0].serial if codes else board.serial)
        skipped = capture.trigger.context.skipped
        due = [one for one in cutouts if one.position not in skipped and not loaded.problem]
        found = inspector.inspect_frames([one.frame for one in due], loaded.recipe)
        good_boards = loaded.good_conditions
        inspections, boards = dict(zip(due, found, strict=True)), []
        for cutout in cutouts:
            # A picture that cannot be judged is still kept, as it may be wanted as a good board.
            inspection = inspections.get(cutout) or Inspection("error", reason=loaded.problem)
            inspection = self._held_to_usual(inspection, capture, loaded.product, inspector)
            one = _at_position(board, cutout.position, cutout.serial if cutout.position else serial)
            one = with_inspection(
                one, inspection, cutout.frame.size_wh, loaded, inspector, self._names
            )
            # What has passed against a good board has no X on it, and is spared the search.
            may_be_marked = one.verdict != "pass" or loaded.template is None
            if cutout.position in skipped:
                one = one.skipped("the line reports it as crossed out")
            elif may_be_marked and cutout.is_crossed_out():
                one = one.skipped("it is crossed out")
            boards.append(InspectedBoard(one, cutout.picture, loaded.golden_wh, good_boards))
        return ViewResult(capture, tuple(boards), serial, board.view)

    def _read(self, capture: Capture, loaded: LoadedProduct) -> tuple[Frame, Picture]:
        """The frame to inspect, and what to store: the file itself, if it gives that frame."""
        data, image, bits = capture.data or b"", capture.frame, loaded.recipe.file_bits
        if image is None:
            reader = self._readers[capture.source]
            image, is_as_filed = reader.read(data, capture.name, loaded.product.name, bits)
            data = data if is_as_filed else b""
        if image is None:
            return Frame.of_bytes(data, capture.name, bits), data
        return Frame.of_array(image), data or image.copy

    def _held_to_usual(
        self, inspection: Inspection, capture: Capture, product: Product, inspector: Inspector
    ) -> Inspection:
        """With no good boards, a picture that shows far less than earlier ones is an `error`."""
        if inspection.appearance is None:
            return inspection
        model = inspector.folder.manifest
        try:
            self._usual_pictures.check(
                product, model, inspection.appearance, learn=capture.trigger.on_line
            )
        except UnfitPicture as error:
            reason = f"{error} (judged by this product's earlier pictures)"
            return Inspection("error", reason=reason, thresholds=inspection.thresholds)
        return inspection


def with_inspection(
    board: Board,
    inspection: Inspection,
    size_wh: tuple[int, int],
    loaded: LoadedProduct,
    inspector: Inspector,
    names: Names | None = None,
) -> Board:
    """The record of a board with this outcome, with its faults renamed as `names` says."""
    product, thresholds = loaded.product, inspection.thresholds
    # A detector's call that has no class is held to the lowest threshold of any.
    lowest = min(inspector.folder.manifest.classes, key=lambda name: thresholds.get(name, 1))
    found_as = tuple(lowest if one == UNNAMED else one for one in inspection.found_as)
    if found_as == inspection.defects.labels + inspection.near_misses.labels:
        found_as = ()
    if names:
        found_as = tuple(map(names.current, found_as))
        inspection = replace(
            inspection,
            defects=names.renamed(inspection.defects),
            near_misses=names.renamed(inspection.near_misses),
        )
        thresholds = {names.current(name): value for name, value in thresholds.items()} | thresholds
    board = replace(
        board,
        verdict=inspection.verdict,
        reason=inspection.reason,
        defects=inspection.defects,
        near_misses=inspection.near_misses,
        found_as=found_as,
        explanations=[one.to_json() for one in inspection.explanations],
        anomaly_score=inspection.anomaly_score and round(inspection.anomaly_score, 4),
        **inspection.conditions._asdict()
        if inspection.conditions
        else dict.fromkeys(Conditions._fields),
        thresholds=thresholds,
        golden=product.golden,
        reference=product.reference,
        scale=product.scale or inspector.folder.manifest.scale_for(size_wh),
        to_frame=None if inspection.to_frame is None else inspection.to_frame.tolist(),
        width=size_wh[0],
        height=size_wh[1],
    )
    if not (product.geometry and len(board.defects)):
        return board
    centres = board.defects_on_golden().centres_xy
    return replace(board, places=places_of(centres, product.geometry, loaded.placements))


def _at_position(board: Board, position: int | None, serial: str) -> Board:
    return replace(board, uid=uuid.uuid4().hex, position=position, serial=serial)


def _error_result(capture: Capture, board: Board, view: Product | None) -> ViewResult:
    """An `error` for each board that the picture should show. The first keeps the whole picture."""
    picture: Picture | None = None
    width = height = 0
    with suppress(DataError):
        if capture.frame is not None:
            picture, (width, height) = capture.frame.copy, size_of(capture.frame)
        elif capture.data and not capture.error:
            (width, height), picture = encoded_size(capture.data, capture.name), capture.data
    positions = range(len(view.layout.positions) if view and view.layout else 0)
    first, *others = [_at_position(board, index + 1, "") for index in positions] or [board]
    kept = InspectedBoard(replace(first, width=width, height=height), picture)
    return ViewResult(capture, (kept, *map(InspectedBoard, others)), board.serial, board.view)
