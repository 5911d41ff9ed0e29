"""Adding good boards to a product, and removing them."""

from dataclasses import replace

from agent.capture.picture_reader import PictureReader
from agent.capture.source import crop
from agent.config import AgentConfig
from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.changes import THE_STATION
from agent.store.images import encoded
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from boards.errors import DataError
from boards.images import Image, decode_image, size_of
from models.frame import Frame
from models.image_quality.blank import blank_reason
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
            data = encoded(image)
        if reason := blank_reason(image):
            raise DataError(f"{name}: {reason}")
        return data, image

    def boards_in(self, product: Product, data: bytes, name: str) -> dict[str, bytes]:
        """The files of a picture's boards by name: each one of a panel, or else the picture."""
        data, image = self.as_the_line_sees(product, data, name)
        if not (product.layout and size_of(image) == product.layout.size_wh):
            return {name: data}
        try:
            cutouts, _ = self._products.panel_finder(product, 1.0).cut(Frame.of_array(image))
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        return {f"{name}, position {one.position}": encoded(one.frame.at(1.0)) for one in cutouts}

    def add(self, product_name: str, data: bytes, name: str, author: str) -> int:
        """Add a picture's boards, and return how many were new to the product.

        Raises `DataError` for a bad picture. None of a refused panel's boards is added.
        """
        boards = self.boards_in(self._products.get(product_name), data, name)
        with self._products.editing:
            product = replace(self._products.get(product_name), from_good_boards=True)
            new = self._good_boards.admit(product_name, boards, author, MAX_BOARDS)
            pictures = [*self._good_boards.of(product_name), *new]
            self._products.apply(
                ProductEdit([product], good_boards={product_name: pictures}), author
            )
        self._teacher.retry(product_name)
        return len(new)

    def confirm(self, product_name: str, sha256: str, author: str) -> None:
        """Have a board taught that was left out for being unlike the rest."""
        with self._products.editing:
            pictures = [
                replace(one, confirmed=True) if one.sha256 == sha256 else one
                for one in self._good_boards.of(product_name)
            ]
            self._products.apply(ProductEdit(good_boards={product_name: pictures}), author)
        self._teacher.wake()

    def remove(
        self, product_name: str, sha256: str | None = None, author: str = THE_STATION
    ) -> None:
        """One good board, or all. With the last one go the reference and its golden picture.

        Only removing all at once leaves the product to the model alone. Somebody who takes out
        one board after another is replacing them, and no board may pass meanwhile.
        """
        with self._products.editing:
            product, present = self._products.get(product_name), self._good_boards.of(product_name)
            kept = [one for one in present if sha256 and one.sha256 != sha256]
            if not kept:
                product = product.without_reference()
            if sha256 is None:
                product = replace(product, from_good_boards=False)
            self._products.apply(ProductEdit([product], good_boards={product_name: kept}), author)
        self._teacher.wake()
