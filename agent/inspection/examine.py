"""From a capture to a verdict. Whatever goes wrong on the way, the verdict is `error`."""

import logging
import time
import uuid
from dataclasses import dataclass, replace

from agent.capture import serials
from agent.capture.source import Capture, crop
from agent.config import AgentConfig
from agent.inspection.board import Board
from agent.inspection.products import ProductCatalogue
from boards.errors import DataError
from boards.images import decode_image, encode_image, encoded_size, size_of
from models.inspector import Inspection, Inspector

log = logging.getLogger(__name__)

FRAME_QUALITY = 95  # stored frames train later models


@dataclass(frozen=True)
class Examined:
    board: Board
    picture: bytes | None = None
    """The image file that the board's boxes refer to."""
    golden_wh: tuple[int, int] | None = None


def examine(
    capture: Capture, inspector: Inspector, catalogue: ProductCatalogue, config: AgentConfig
) -> Examined:
    pattern = None if config.source.is_camera else config.serial.file_name_pattern
    board = Board(
        uuid.uuid4().hex,
        time.time(),
        "error",
        source=capture.name,
        serial=serials.tidy(capture.serial) or serials.from_file_name(capture.name, pattern),
        product=capture.product or catalogue.active,
        reason=capture.error,
        model=inspector.folder.manifest.id,
        shadow=config.shadow,
    )
    if capture.error:
        return Examined(board)
    try:
        return _inspect(capture, board, inspector, catalogue, config)
    except DataError as error:
        return Examined(replace(board, reason=str(error)))
    except Exception as error:
        log.exception("Inspecting %s failed", capture.name)
        return Examined(replace(board, reason=f"inspection failed: {error!r}"))


def _inspect(
    capture: Capture,
    board: Board,
    inspector: Inspector,
    catalogue: ProductCatalogue,
    config: AgentConfig,
) -> Examined:
    prepared = catalogue.prepare(board.product)
    data, frame = capture.data or b"", capture.frame
    region = None if config.source.is_camera else config.source.region  # a feed crops its own
    read_code = config.serial.barcode and not serials.tidy(capture.serial)
    if frame is None and (region or read_code):
        frame = crop(decode_image(data, capture.name), region)
    width, height = encoded_size(data, capture.name) if frame is None else size_of(frame)
    if prepared.problem:  # the picture is still kept, as it may be wanted as a good board
        inspection = Inspection("error", reason=prepared.problem)
    elif frame is None:
        inspection = inspector.inspect_bytes(data, capture.name, prepared.recipe)
    else:
        inspection = inspector.inspect(frame, prepared.recipe)
    if frame is not None:
        if region or not data:
            data = encode_image(frame, quality=FRAME_QUALITY)
        if read_code and (code := serials.from_barcode(frame, config.serial.barcode_pattern)):
            board = replace(board, serial=code)
    board = replace(
        board,
        verdict=inspection.verdict,
        reason=inspection.reason,
        defects=inspection.defects,
        near_misses=inspection.near_misses,
        thresholds=inspection.thresholds,
        golden=prepared.product.golden,
        reference=prepared.product.reference,
        scale=prepared.product.scale or inspector.folder.manifest.scale,
        to_frame=None if inspection.to_frame is None else inspection.to_frame.tolist(),
        width=width,
        height=height,
    )
    return Examined(board, data, prepared.golden_wh)
