"""Writing a data set into a new folder, with its images and golden boards."""

import math
import re
import shutil
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from boards.dataset import LabelledSet
from boards.errors import DataError
from boards.formats import names
from boards.formats.entries import Format
from boards.formats.matching.image_header import orientation
from boards.formats.writing.labels import SPLITS, WRITERS, OutputImage, with_folder
from boards.images import encode_image, read_image
from boards.picture_formats import SUFFIXES

VAL_SHARE = 0.2
# Other tools read these. A picture in any other format is written as PNG.
_USUAL_SUFFIXES = {
    **dict.fromkeys(SUFFIXES["JPEG"], ".jpg"),
    **{suffix: suffix for suffix in (".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")},
}
_UNSAFE = re.compile(r'[<>:"/\\|?*#\x00-\x1f\ud800-\udfff\ufffe\uffff]')


def write_set(found: LabelledSet, out: Path, kind: Format) -> list[str]:
    """Write into a new folder, which appears whole or not at all. Returns what to tell the user."""
    placed, notes = _place(found)
    if kind == Format.YOLO:
        placed = _with_val(placed, notes)
    write_labels, image_folder = WRITERS[kind]
    with _new_folder(out) as folder:
        write_labels(placed, found.classes, folder)
        for one in placed if found.has_images else ():
            target = with_folder(folder / image_folder.format(split=one.split) / one.file_name)
            if one.converted:
                target.write_bytes(encode_image(read_image(one.item.sample.image), one.suffix))
            else:
                shutil.copyfile(one.item.sample.image, target)
        _write_goldens(placed, folder / "golden")
    return notes


def require_new_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out}: already exists and is not an empty folder; name a new one")


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    require_new_folder(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".fedaoi-", dir=out.parent) as scratch:
            folder = Path(scratch, "set")
            folder.mkdir()
            yield folder
            # Fill an existing folder and do not replace it, as it may be a shell's working one.
            if out.exists():
                for child in list(folder.iterdir()):
                    shutil.move(child, out)
            else:
                folder.rename(out)
    except OSError as error:
        raise DataError(f"{out}: cannot be written: {error.strerror}") from None


def _place(found: LabelledSet) -> tuple[list[OutputImage], list[str]]:
    """Names stay as they are where possible, so that split files keep working."""
    wanted = [_UNSAFE.sub("_", names.stem(item.name))[:80].strip(" .~") for item in found.items]
    reserved = {names.fold(stem) for stem in wanted}
    uses: dict[str, int] = defaultdict(int, classes=1, labels=1, train=1, val=1, test=1)
    placed, renamed = [], []
    for item, wish in zip(found.items, wanted, strict=True):
        stem = wish = wish or "image"
        key = names.fold(wish)
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in reserved:
                uses[key] += 1
            stem = f"{wish}_{uses[key]}"
            renamed.append(f"{item.name} became {stem}")
        suffix, path = names.suffix(item.name), item.sample.image
        suffix = suffix if names.is_image(item.name) else ".jpg"
        converted = found.has_images and (suffix not in _USUAL_SUFFIXES or orientation(path) != 1)
        if found.has_images:
            suffix = ".png" if converted else _USUAL_SUFFIXES[suffix]
        split = next((name for name in SPLITS if name in item.splits), "")
        placed.append(OutputImage(item, stem, suffix, split, converted))
    notes = [f"{len(renamed):,} names were taken already: {renamed[0]}"] if renamed else []
    if several := [one for one in placed if len(one.item.splits) > 1]:
        notes.append(f"{len(several):,} images were in several splits; each is now in its first")
    return placed, notes


def _with_val(placed: list[OutputImage], notes: list[str]) -> list[OutputImage]:
    """ultralytics cannot open a set without a validation split."""
    chosen: set[str] = set()
    if not any(one.split in ("val", "test") for one in placed) and len(placed) > 1:
        shuffled = sorted((one.stem for one in placed), key=lambda stem: zlib.crc32(stem.encode()))
        chosen = set(shuffled[: math.ceil(len(placed) * VAL_SHARE)])
        notes.append(f"YOLO needs a val split, so {len(chosen):,} images were drawn for it")
    return [
        replace(one, split="val" if one.stem in chosen else one.split or "train") for one in placed
    ]


def _write_goldens(placed: Sequence[OutputImage], folder: Path) -> None:
    """One file a design where names show the design, and otherwise one an image."""
    designs: dict[str, Path] = {}
    copies: dict[Path, Path] = {}
    for one in placed:
        if golden := one.item.sample.golden:
            group = one.item.sample.group
            shared = (
                one.stem.startswith(f"{group}_") and designs.setdefault(group, golden) == golden
            )
            target = with_folder(folder / f"{group if shared else one.stem}{golden.suffix.lower()}")
            if golden in copies:
                with suppress(OSError):  # A link saves the space, where the disk has links.
                    target.hardlink_to(copies[golden])
            if not target.exists():
                copies[golden] = shutil.copyfile(golden, target)
