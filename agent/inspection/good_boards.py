"""Adding good boards to a product, and removing them."""

from dataclasses import replace

from agent.capture.picture_reader import PictureReader
from agent.capture.source import crop
from agent.config import AgentConfig
from agent.inspection.panel_finder import upright
from agent.inspection.products import ProductRegistry
from agent.inspection.shot import FRAME_QUALITY
from agent.inspection.teacher import Teacher
from agent.store import Store
from agent.store.changes import THE_STATION
from agent.store.products import Product
from boards.errors import DataError
from boards.images import Image, blank_reason, decode_image, encode_image, size_of
from models.frame import Frame
from models.reference import MAX_BOARDS


class GoodBoardEditor:
    """Changes a product's good boards, and wakes the teacher after each change."""

    def __init__(
        self, config: AgentConfig, store: Store, products: ProductRegistry, teacher: Teacher
    ) -> None:
        self._sources = config.all_sources()
        self._good_boards = store.good_boards
        self._products = products
        self._teacher = teacher

    def as_the_line_sees(self, product: Product, data: bytes, name: str) -> tuple[bytes, Image]:
        """A picture's file and pixels, with its source's Bayer pattern, depth and region."""
        source = self._sources.get(product.source, self._sources[""])
        data = PictureReader(source).developed(data, name)
        image = decode_image(data, name)
        # A camera's frames and stored boards have been cut to the region already.
        sizes = [product.layout.positions[0].upright_wh] if product.layout else []
        if (
            source.region
            and not source.is_camera
            and size_of(image) not in (source.region[2:], *sizes)
        ):
            image = crop(image, source.region)
            data = encode_image(image, quality=FRAME_QUALITY)
        if reason := blank_reason(image):
            raise DataError(f"{name}: {reason}")
        return data, image

    def boards_in(self, product: Product, data: bytes, name: str) -> dict[str, bytes]:
        """The files of a picture's boards by name: each one of a panel, or else the picture."""
        data, image = self.as_the_line_sees(product, data, name)
        if not (product.layout and size_of(image) == product.layout.size_wh):
            return {name: data}
        frame = Frame.of_array(image)
        try:
            positions = self._products.panel_finder(product, 1.0).positions(frame)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        return {
            f"{name}, position {number}": encode_image(
                upright(frame, one).at(1.0), quality=FRAME_QUALITY
            )
            for number, one in enumerate(positions, 1)
        }

    def add(self, product_name: str, data: bytes, name: str, author: str) -> int:
        """How many boards were new to the product. Raises DataError for a bad picture."""
        boards, added = self.boards_in(self._products.get(product_name), data, name), 0
        with self._products.editing:
            for title, file in boards.items():
                added += self._good_boards.add(product_name, file, title, author, MAX_BOARDS)
                if not (product := self._products.get(product_name)).from_good_boards:
                    self._products.save(replace(product, from_good_boards=True), author)
        self._teacher.retry(product_name)
        return added

    def confirm(self, product_name: str, sha256: str, author: str) -> None:
        """Have a board taught that was left out for being unlike the rest."""
        self._good_boards.confirm(product_name, sha256, author)
        self._teacher.wake()

    def remove(
        self, product_name: str, sha256: str | None = None, author: str = THE_STATION
    ) -> None:
        """One good board, or all. With the last one go the reference and its golden picture."""
        with self._products.editing:
            product = self._products.get(product_name)
            self._good_boards.remove(product_name, sha256, author)
            if not self._good_boards.of(product_name):
                untaught = replace(product.without_reference(), from_good_boards=False)
                self._products.save(untaught, author)
        self._teacher.wake()
