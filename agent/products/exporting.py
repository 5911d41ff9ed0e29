"""Writes a product file as a stream, while the product may be changed or the line changed over."""

import io
import zipfile
from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agent.products.file_format import (
    CONTENTS,
    FORMAT_VERSION,
    PIECE_BYTES,
    Contents,
    FiledView,
    member_of,
)
from agent.products.registry import ProductRegistry
from agent.store import Store
from agent.store.good_boards import StoredGoodBoard
from agent.store.placements import stored_placements
from agent.store.products import Product
from agent.store.references import reference_path, variation_path
from boards.errors import DataError
from fileio.hashing import file_hash


@dataclass(frozen=True)
class ProductExport:
    """A product as it was at one moment. Use it inside `ProductRegistry.keeping_files`."""

    contents: Contents
    files: Mapping[str, Path]
    """By their hash."""

    @classmethod
    def of(cls, store: Store, products: ProductRegistry, name: str) -> "ProductExport":
        """Gather a product's parts. Raises `DataError` if one is lost or damaged."""
        with products.editing:
            views = products.views(products.named(name).name)
            if products.unproved(views[0].name):
                raise DataError(f"a change to {views[0].name} is not on the line yet; see Products")
            good_boards = [store.good_boards.of(view.name) for view in views]
        files: dict[str, Path] = {}
        filed = [
            _filed(store, view, pictures, files)
            for view, pictures in zip(views, good_boards, strict=True)
        ]
        version = FORMAT_VERSION if any(view.critical for view in views) else 1
        data = (
            Contents.model_construct(format_version=version, views=filed).model_dump_json().encode()
        )
        return cls(Contents.parse(data), files)

    def pieces(self) -> Generator[bytes]:
        """The zip file, in pieces of about `PIECE_BYTES`."""
        with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
            archive.writestr(CONTENTS, self.contents.model_dump_json())
            for sha256, path in self.files.items():
                with path.open("rb") as file, archive.open(member_of(sha256), "w") as member:
                    while piece := file.read(PIECE_BYTES):
                        member.write(piece)
                        yield pipe.take()
        yield pipe.take()


class _Pipe(io.BytesIO):
    """What the zip writer has put out so far. As it cannot seek, the writer never goes back."""

    def seek(self, *_: int) -> int:
        raise io.UnsupportedOperation

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        data = self.getvalue()
        self.truncate(super().seek(0))
        return data


def _filed(
    store: Store, view: Product, pictures: list[StoredGoodBoard], files: dict[str, Path]
) -> FiledView:
    """Describe a view, and add the files that it needs to `files`."""

    def add(path: Path, what: str) -> str:
        try:
            files[sha256 := file_hash(path)] = path
        except FileNotFoundError:
            raise DataError(f"{what} of {view.name} is lost") from None
        return sha256

    images, state_dir = store.images, store.images.state_dir
    filed = FiledView.model_construct(
        settings=replace(view, version=0, notice=""),
        good_boards={one.sha256: one.name for one in pictures},
        confirmed=[one.sha256 for one in pictures if one.confirmed],
        parts=stored_placements(state_dir, view.placements),
        version=store.references.get(view.name, view.reference),
    )
    for one in pictures:
        if add(store.good_boards.path(one), what := f"the good board {one.name}") != one.sha256:
            raise DataError(f"{what} of {view.name} is damaged; remove it, or add it again")
    if view.golden:
        filed.golden = add(images.golden_path(view.golden), "the golden board")
    if view.panel:
        filed.panel_picture = add(images.golden_path(view.panel.picture), "the panel's picture")
    if view.reference:
        filed.reference = add(reference_path(state_dir, view.reference), "the reference")
        filed.variation = add(variation_path(state_dir, view.reference), "the reference")
    return filed
