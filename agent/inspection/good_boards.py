"""Adding good boards to a product, and removing them."""

from dataclasses import replace

from agent.capture.config import SourceConfig
from agent.capture.picture_reader import PictureReader
from agent.capture.source import crop
from agent.inspection.products import ProductRegistry
from agent.inspection.teacher import Teacher
from agent.inspection.verdict import FRAME_QUALITY
from agent.store import Store
from boards.errors import DataError
from boards.images import blank_reason, decode_image, encode_image, size_of
from models.reference import MAX_BOARDS


class GoodBoardEditor:
    """Changes a product's good boards, and wakes the teacher after each change."""

    def __init__(
        self, source: SourceConfig, store: Store, products: ProductRegistry, teacher: Teacher
    ) -> None:
        self._region = None if source.is_camera else source.region  # frames are cropped already
        self._reader = PictureReader(source)
        self._good_boards = store.good_boards
        self._products = products
        self._teacher = teacher

    def add(self, product_name: str, data: bytes, name: str, author: str) -> bool:
        """False if the product has this picture already. Raises DataError for a bad one."""
        data = self._reader.developed(data, name)
        image = decode_image(data, name)
        # The line sees only the region. Stored boards have been cut to it already.
        if self._region and size_of(image) != self._region[2:]:
            image = crop(image, self._region)
            data = encode_image(image, quality=FRAME_QUALITY)
        if reason := blank_reason(image):
            raise DataError(f"{name}: {reason}")
        with self._products.editing:
            product = self._products.get(product_name)
            added = self._good_boards.add(product_name, data, name, author, MAX_BOARDS)
            if not product.from_good_boards:
                self._products.save(replace(product, from_good_boards=True))
        self._teacher.retry(product_name)
        return added

    def remove(self, product_name: str, sha256: str | None = None) -> None:
        """One good board, or all. With the last one go the reference and its golden picture."""
        with self._products.editing:
            product = self._products.get(product_name)
            self._good_boards.remove(product_name, sha256)
            if not self._good_boards.of(product_name):
                self._products.save(replace(product.without_reference(), from_good_boards=False))
        self._teacher.wake()
