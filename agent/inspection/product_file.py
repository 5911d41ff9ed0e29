"""A product as one file, for a sister line: a zip of its settings, pictures and references."""

import io
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from pydantic import BaseModel, Field, ValidationError

from agent.inspection.panel_layout import checked_positions
from agent.inspection.products import ProductRegistry, view_name
from agent.store import Store
from agent.store.images import content_hash
from agent.store.placements import add_placements, stored_placements
from agent.store.products import Product
from agent.store.references import ReferenceVersion, reference_path, variation_path
from boards.errors import DataError
from boards.images import encoded_size, read_bytes
from boards.pick_and_place import Placement
from models.errors import ModelError
from models.reference import MAX_BOARDS, Reference
from service.files import write_atomically

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000_000
_CONTENTS = "product.json"


class _View(BaseModel):
    """Files are named by their SHA-256, under `files/`."""

    settings: Product
    golden: str | None = None
    panel_picture: str | None = None
    good_boards: dict[str, str] = Field(default={}, max_length=MAX_BOARDS)
    """Each file's name for people."""
    confirmed: list[str] = Field(default=[], max_length=MAX_BOARDS)
    parts: list[Placement] = []
    version: ReferenceVersion | None = None
    reference: str | None = None
    variation: str | None = None


class _Contents(BaseModel):
    format_version: int = FORMAT_VERSION
    views: list[_View] = Field(min_length=1)


def export_product(store: Store, products: ProductRegistry, name: str, out: IO[bytes]) -> None:
    """Write the product with all its views."""
    state_dir = store.images.state_dir
    with products.editing, zipfile.ZipFile(out, "w") as archive:

        def add(path: Path) -> str:
            if (
                member := f"files/{content_hash(data := read_bytes(path))}"
            ) not in archive.namelist():
                archive.writestr(member, data)
            return content_hash(data)

        views = []
        for product in products.views(products.named(name).name):
            good = store.good_boards
            view = _View(
                settings=replace(product, version=0, notice=""),
                golden=product.golden and add(store.images.golden_path(product.golden)),
                panel_picture=add(store.images.golden_path(product.panel.picture))
                if product.panel
                else None,
                good_boards={add(good.path(one)): one.name for one in good.of(product.name)},
                confirmed=[one.sha256 for one in good.of(product.name) if one.confirmed],
                parts=stored_placements(state_dir, product.placements),
                version=store.references.get(product.name, product.reference),
            )
            if product.reference:
                view.reference = add(reference_path(state_dir, product.reference))
                view.variation = add(variation_path(state_dir, product.reference))
            views.append(view)
        archive.writestr(_CONTENTS, _Contents(views=views).model_dump_json(indent=1))


@dataclass(frozen=True)
class ProductFile:
    """A file that has been read and checked whole. Nothing is stored until `add_to`."""

    views: list[_View]
    files: dict[str, bytes]

    @classmethod
    def read(cls, data: bytes) -> "ProductFile":
        """Raises `DataError` for one that is damaged, from a newer version, or something else."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise DataError(f"the product file unpacks to over {MAX_BYTES:,} bytes")
                contents = json.loads(archive.read(_CONTENTS))
                if contents["format_version"] > FORMAT_VERSION:
                    raise DataError("a newer fedaoi wrote this product file; upgrade this station")
                views = _Contents.model_validate(contents).views
                named = {name for view in views for name in _files_of(view)}
                files = {name: archive.read(f"files/{name}") for name in named}
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise DataError(f"the product file is damaged at {place}: {first['msg']}") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, RuntimeError):
            raise DataError("this is no product file, or it is damaged") from None
        if any(content_hash(file) != name for name, file in files.items()):
            raise DataError("the product file is damaged: a picture does not match its hash")
        for view in views:
            _check(view, files)
        return cls(views, files)

    def products(self, name: str) -> list[Product]:
        """The settings of each view, under this name for the product."""
        first, *further = (view.settings for view in self.views)
        return [
            replace(first, name=name, view_of="", source=""),
            *(replace(one, name=view_name(name, one.view), view_of=name) for one in further),
        ]

    def add_to(self, store: Store, products: ProductRegistry, name: str, author: str) -> None:
        """Store it under a name. A product of that name is replaced, and stays in the history."""
        state_dir, images, files = store.images.state_dir, store.images, self.files
        wanted = self.products(name)
        with products.editing:
            products.check_number(wanted[0])
            for old in products.views(name)[1:] if products.find(name) else ():
                products.remove(old.name, author)
            for view, product in zip(self.views, wanted, strict=True):
                if view.version and view.reference and view.variation:
                    write_atomically(
                        reference_path(state_dir, view.version.id), files[view.reference]
                    )
                    write_atomically(
                        variation_path(state_dir, view.version.id), files[view.variation]
                    )
                    store.references.add(replace(view.version, product=product.name))
                    products.references.load(view.version.id, products.active_reference)
                store.good_boards.remove(product.name, None, author)
                for file, title in view.good_boards.items():
                    with suppress(DataError):  # it is labelled defective here, and stays out
                        store.good_boards.add(product.name, files[file], title, author, MAX_BOARDS)
                for file in view.confirmed:
                    store.good_boards.confirm(product.name, file, author)
                panel = None
                if product.panel and view.panel_picture:
                    panel = replace(
                        product.panel, picture=images.add_golden(files[view.panel_picture])
                    )
                stored = replace(
                    product,
                    golden=view.golden and images.add_golden(files[view.golden]),
                    reference=view.version.id if view.version else None,
                    panel=panel,
                    placements=add_placements(state_dir, view.parts) if view.parts else None,
                )
                products.save(stored, author)


def _files_of(view: _View) -> list[str]:
    single = view.golden, view.panel_picture, view.reference, view.variation
    return [*filter(None, single), *view.good_boards]


def _check(view: _View, files: dict[str, bytes]) -> None:
    for file in filter(None, (view.golden, view.panel_picture, *view.good_boards)):
        encoded_size(files[file], view.good_boards.get(file, "a picture in the product file"))
    if panel := view.settings.panel:
        checked_positions([(one.xyxy, one.turn) for one in panel.positions], panel.size_wh)
    if view.version is None:
        return
    if not (view.reference and view.variation and view.version.id.isalnum()):
        raise DataError("the product file is damaged: its reference is missing")
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "its reference")).write_bytes(files[view.reference])
        try:
            if Reference.open(path, 1).id != view.version.id:
                raise ModelError("it holds another version")
        except ModelError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise DataError(f"the product file cannot be used: {cause}") from None
