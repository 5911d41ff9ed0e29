"""From a capture to a verdict. Whatever goes wrong on the way, the verdict is `error`."""

import logging
import time
import uuid
from dataclasses import dataclass, replace

from agent.capture import serials
from agent.capture.picture_reader import PictureReader
from agent.capture.source import Capture
from agent.config import AgentConfig
from agent.inspection.board import Board
from agent.inspection.products import ProductRegistry
from boards.errors import DataError
from boards.images import decode_image, encode_image, encoded_size, size_of
from models.inspector import Inspection, Inspector

log = logging.getLogger(__name__)

FRAME_QUALITY = 95  # stored frames train later models


@dataclass(frozen=True)
class InspectedBoard:
    """A verdict with what must be stored beside it."""

    board: Board
    picture: bytes | None = None
    """The image file that the board's boxes refer to."""
    golden_wh: tuple[int, int] | None = None


def inspect_capture(
    capture: Capture,
    reader: PictureReader,
    inspector: Inspector,
    products: ProductRegistry,
    config: AgentConfig,
) -> InspectedBoard:
    """Inspect a capture as its product requires, and stamp the verdict with its time."""
    inspected = _inspect_or_error(capture, reader, inspector, products, config)
    milliseconds = round(1000 * (time.monotonic() - capture.started), 1)
    board = replace(inspected.board, time=time.time(), milliseconds=milliseconds)
    return replace(inspected, board=board)


def _inspect_or_error(
    capture: Capture,
    reader: PictureReader,
    inspector: Inspector,
    products: ProductRegistry,
    config: AgentConfig,
) -> InspectedBoard:
    pattern = None if config.source.is_camera else config.serial.file_name_pattern
    board = Board(
        uuid.uuid4().hex,
        time.time(),
        "error",
        source=capture.name,
        serial=serials.tidy(capture.serial) or serials.from_file_name(capture.name, pattern),
        product=capture.product,
        reason=capture.error,
        model=inspector.folder.manifest.id,
        shadow=config.shadow,
    )
    if capture.error:
        return InspectedBoard(board)
    try:
        return _inspect(capture, board, reader, inspector, products, config)
    except DataError as error:
        return InspectedBoard(replace(board, reason=str(error)))
    except Exception as error:
        log.exception("Inspecting %s failed", capture.name)
        return InspectedBoard(replace(board, reason=f"inspection failed: {error!r}"))


def _inspect(
    capture: Capture,
    board: Board,
    reader: PictureReader,
    inspector: Inspector,
    products: ProductRegistry,
    config: AgentConfig,
) -> InspectedBoard:
    loaded = products.load(board.product)
    data, frame = capture.data or b"", capture.frame
    if frame is None:
        frame, is_as_filed = reader.read(data, capture.name, board.product, loaded.recipe.file_bits)
        data = data if is_as_filed else b""
    read_code = config.serial.barcode and not serials.tidy(capture.serial)
    if frame is None and read_code:
        frame = decode_image(data, capture.name)
    width, height = encoded_size(data, capture.name) if frame is None else size_of(frame)
    if loaded.problem:  # the picture is still kept, as it may be wanted as a good board
        inspection = Inspection("error", reason=loaded.problem)
    elif frame is None:
        inspection = inspector.inspect_bytes(data, capture.name, loaded.recipe)
    else:
        inspection = inspector.inspect(frame, loaded.recipe)
    if frame is not None:
        if not data:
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
        golden=loaded.product.golden,
        reference=loaded.product.reference,
        scale=loaded.product.scale or inspector.folder.manifest.scale_for((width, height)),
        to_frame=None if inspection.to_frame is None else inspection.to_frame.tolist(),
        width=width,
        height=height,
    )
    return InspectedBoard(board, data, loaded.golden_wh)
