"""Takes in a product file. All of it is unpacked and checked before the product changes."""

import errno
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.products.file_format import (
    CONTENTS,
    MAX_CONTENTS_BYTES,
    PIECE_BYTES,
    Contents,
    FiledView,
    member_of,
)
from agent.products.panel_layout import MAX_POSITIONS, Panel, checked_positions
from agent.products.registry import ProductRegistry, view_name
from agent.products.settings_check import check_settings_on
from agent.store import Store
from agent.store.cleanup import free_mb
from agent.store.good_boards import StoredGoodBoard
from agent.store.images import suffix_of
from agent.store.placements import add_placements
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.store.references import reference_path, variation_path
from boards.errors import DataError
from boards.images import MAX_FILE_BYTES, image_size, read_image, size_in_header
from fileio.atomic import commit_file
from fileio.hashing import file_hash
from models.errors import ModelError
from models.folder import Manifest
from models.image_quality.blank import blank_reason
from models.reference import Reference

INCOMING = ".incoming"
"""The folder, inside the state folder, of the product files that are on their way in."""

_CHECKED_SIDE = 2000


@contextmanager
def incoming_folder(store: Store, products: ProductRegistry) -> Iterator[Path]:
    """A folder for one import, on the state's disk. After a kill, clean-up removes it."""
    with products.keeping_files():
        (parent := store.images.path(INCOMING)).mkdir(exist_ok=True)
        with TemporaryDirectory(dir=parent) as folder:
            yield Path(folder)


def require_room(folder: Path, needed_bytes: int, min_free_mb: int) -> None:
    """Raise `OSError` if so many bytes would take the room that the line's records need."""
    if (short_mb := needed_bytes / 1e6 + min_free_mb - free_mb(folder)) > 0:
        raise OSError(errno.ENOSPC, f"the product file needs {short_mb:,.1f} MB more room")


class ProductImport:
    """A product file in an `incoming_folder`. Call `unpack`, `check`, `install`, in that order."""

    def __init__(self, path: Path) -> None:
        """Raises `DataError` for a file that is damaged, from a newer version, or no product's."""
        self._path = path
        with _opened(path) as archive, archive.open(CONTENTS) as member:
            self._views = Contents.parse(member.read(MAX_CONTENTS_BYTES + 1)).views

    @property
    def name(self) -> str:
        """What the product was called where it came from."""
        return self._views[0].settings.name

    def settings(self, name: str) -> list[Product]:
        """The settings of each view, under this name for the product."""
        first, *further = (replace(view.settings, notice="") for view in self._views)
        views = [
            replace(first, name=name, view_of="", source=""),
            *(replace(one, name=view_name(name, one.view), view_of=name) for one in further),
        ]
        if len({view.name for view in views}) < len(views):
            raise DataError("the product file is damaged: two views have one name")
        return views

    def unpack(self, min_free_mb: int) -> None:
        """Put each file that the views name beside the zip, if it matches its hash."""
        with _opened(self._path) as archive:
            names = {name for view in self._views for name in view.files}
            entries = {name: archive.getinfo(member_of(name)) for name in names}
            sizes = [entry.file_size for entry in entries.values()]
            if max(sizes, default=0) > MAX_FILE_BYTES:
                raise DataError(f"a picture or reference is over {MAX_FILE_BYTES:,} bytes")
            require_room(self._path.parent, sum(sizes), min_free_mb)
            for name, entry in entries.items():
                with archive.open(entry) as member, self._file(name).open("wb") as file:
                    shutil.copyfileobj(member, file, PIECE_BYTES)
                if file_hash(self._file(name)) != name:
                    raise DataError("the product file is damaged: a file does not match its hash")

    def check(self, name: str, store: Store, model: Manifest) -> None:
        """Raise `DataError` unless each view could inspect with its files."""
        for view, settings in zip(self._views, self.settings(name), strict=True):
            for sha256, title in view.good_boards.items():
                with self._file(sha256).open("rb") as file:
                    size_in_header(file, title)
            if settings.panel and view.panel_picture:
                size_wh = _whole_picture(self._file(view.panel_picture), "the panel's picture")
                _check_panel(settings.panel, size_wh)
            if view.version and view.reference:
                _check_reference(self._file(view.reference), view.version.id)
            golden_wh = None
            if view.golden:
                golden_wh = _whole_picture(self._file(view.golden), "the golden board")
            outline = view.version.outline if view.version else ()
            check_settings_on(golden_wh, outline, settings, model, store)

    def install(
        self, name: str, store: Store, products: ProductRegistry, author: str
    ) -> ProductEdit:
        """Move the files into the store, and return the edit that makes a product use them."""
        saved, good_boards, versions = [], {}, []
        for view, settings in zip(self._views, self.settings(name), strict=True):
            good_boards[settings.name] = self._install_good_boards(view, settings, store, author)
            if view.version:
                self._install_reference(view, products, store.images.state_dir)
                versions.append(replace(view.version, product=settings.name))
            saved.append(self._with_stored_files(view, settings, store))
        products.preload_views(saved)
        return ProductEdit(saved, good_boards=good_boards, references=versions)

    def _install_good_boards(
        self, view: FiledView, settings: Product, store: Store, author: str
    ) -> Sequence[StoredGoodBoard]:
        pictures = []
        for sha256, title in view.good_boards.items():
            suffix = suffix_of(self._file(sha256).read_bytes())
            pictures.append(
                StoredGoodBoard.new(sha256, suffix, title, author, sha256 in view.confirmed)
            )
        store.good_boards.expect(settings.name, pictures)
        for picture in pictures:
            self._place(picture.sha256, store.good_boards.path(picture))
        return pictures

    def _install_reference(
        self, view: FiledView, products: ProductRegistry, state_dir: Path
    ) -> None:
        """A sound file of the same version is kept, as a product may be inspecting with it."""
        assert view.version and view.reference and view.variation
        version, references = view.version.id, products.references
        if references.is_lost(version) or not references.get(version, products.active_references):
            self._place(view.variation, variation_path(state_dir, version))
            self._place(view.reference, reference_path(state_dir, version))
            references.load(version, products.active_references)

    def _with_stored_files(self, view: FiledView, settings: Product, store: Store) -> Product:
        def stored(sha256: str) -> str:
            return store.images.add_golden(self._file(sha256).read_bytes())

        panel = None
        if settings.panel and view.panel_picture:
            panel = replace(settings.panel, picture=stored(view.panel_picture))
        return replace(
            settings,
            golden=view.golden and stored(view.golden),
            reference=view.version.id if view.version else None,
            from_good_boards=bool(settings.from_good_boards or view.good_boards or view.version),
            panel=panel,
            placements=add_placements(store.images.state_dir, view.parts) if view.parts else None,
        )

    def _place(self, sha256: str, target: Path) -> None:
        """By a second link, as another view may name the same file."""
        target.parent.mkdir(exist_ok=True)
        (link := self._path.with_name("link")).unlink(missing_ok=True)
        link.hardlink_to(self._file(sha256))
        commit_file(link, target)

    def _file(self, sha256: str) -> Path:
        return self._path.with_name(sha256)


class _SmallReads(io.FileIO):
    """The zip reader takes its whole list of members in one read, which must fit in memory."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_CONTENTS_BYTES + 1:
            raise DataError("the product file lists more files than any product has")
        return super().read(size)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with _SmallReads(path) as file, zipfile.ZipFile(file) as archive:
            # zipfile unpacks other methods in pieces of unbounded size, which could fill memory.
            methods = {entry.compress_type for entry in archive.infolist()}
            if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise DataError("the product file is packed by another method than deflate")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError):
        raise DataError("this is no product file, or it is damaged") from None


def _whole_picture(path: Path, title: str) -> tuple[int, int]:
    """The size of a picture that frames are aligned to. Raises `DataError` for an unusable one."""
    try:
        size_wh = image_size(path)
        if reason := blank_reason(read_image(path, min(1, _CHECKED_SIDE / max(size_wh)))):
            raise DataError(reason)
    except DataError as error:
        raise DataError(f"{title}: {str(error).removeprefix(f'{path}: ')}") from None
    return size_wh


def _check_panel(panel: Panel, size_wh: tuple[int, int]) -> None:
    """Boxes were given one size when they were saved, so they may now overlap a little."""
    if panel.size_wh != size_wh:
        raise DataError("the panel was laid out on a picture of another size")
    if len(panel.positions) > MAX_POSITIONS:
        raise DataError(f"a panel has at most {MAX_POSITIONS} boards, not {len(panel.positions)}")
    for one in panel.positions:
        checked_positions([(one.xyxy, one.turn)], size_wh)
        left, top, right, bottom = one.xyxy
        centre = (left + right) / 2, (top + bottom) / 2
        overlaps = sum(other.holds(*centre) for other in panel.positions) > 1
        if overlaps or one.upright_wh != panel.positions[0].upright_wh:
            raise DataError("the boards of the panel overlap, or differ in size")


def _check_reference(path: Path, version: str) -> None:
    try:
        if Reference.open(path, 1).id != version:
            raise ModelError("it holds another version")
    except ModelError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise DataError(f"the product file cannot be used: {cause}") from None
