"""Telling each file's format from its content, and handing it to its reader."""

from collections.abc import Iterator

from boards.formats import (
    coco,
    cvat,
    deeppcb,
    label_studio,
    labelme,
    limits,
    names,
    table,
    voc,
    yolo,
)
from boards.formats.documents import parse_json, parse_xml, record
from boards.formats.entries import Entry, Fault, Format
from boards.formats.sidecars import own_name, own_names
from boards.formats.splits import is_split_list
from boards.formats.table_columns import NotATable
from boards.formats.tree import UNREAD_SUFFIXES, Tree
from boards.formats.yolo_settings import SettingsFinder, is_settings

_SUFFIXES = {
    Format.COCO: (".json",),
    Format.CVAT: (".xml",),
    Format.VOC: (".xml",),
    Format.LABEL_STUDIO: (".json",),
    Format.LABELME: (".json",),
    Format.DEEPPCB: (".txt",),
    Format.YOLO: (".txt",),
    Format.CSV: (".csv", ".tsv", ".txt"),
}
_PROSE = ("readme", "license", "licence", "notes", "requirements")


class Detector:
    def __init__(self, tree: Tree, images: list[str], only: Format | None) -> None:
        self._tree = tree
        self._only = only
        self._stems = {names.fold(names.stem(image)) for image in images}
        self.settings = SettingsFinder(tree)
        self.unreadable: set[str] = set()
        """The folded stems of files that were reported, whose images need no second report."""

    def entries(self) -> Iterator[Entry]:
        tree = self._tree
        whole_set = is_settings(tree.scope)  # data.yaml stands for the labels around it.
        for file in tree.files:
            suffix = names.suffix(file)
            wanted = suffix == ".txt" if whole_set else tree.in_scope(file)
            if not wanted or (self._only and suffix not in _SUFFIXES[self._only]):
                continue
            try:
                for entry in self._read(file, suffix):
                    if self._only in (None, entry.format):
                        yield entry
            except Fault as fault:
                tree.findings.losses.append(f"{fault.at(tree.show(file))}; the file is left out")
                self.unreadable.add(names.fold(names.stem(own_name(file))))

    def _read(self, file: str, suffix: str) -> Iterator[Entry]:
        if suffix == ".txt":
            yield from self._read_text(file)
        elif suffix == ".xml":
            yield from self._read_xml(file)
        elif suffix == ".json":
            yield from self._read_json(file)
        elif suffix in (".csv", ".tsv"):
            yield from table.read(self._document(file), file, self._tree)
        elif suffix in UNREAD_SUFFIXES:
            raise Fault(f"this is {UNREAD_SUFFIXES[suffix]}")

    def _document(self, file: str) -> str:
        return self._tree.text(file, limits.LABEL_FILE_BYTES)

    def _read_xml(self, file: str) -> Iterator[Entry]:
        text = self._document(file)
        if not text.strip():
            yield self._empty(Format.VOC, file)
            return
        root = parse_xml(text)
        if root.tag == "annotation" or root.first("object"):
            yield voc.read(root, file)
        elif root.tag == "annotations":
            yield from cvat.read(root, file, self._tree.findings)
        else:
            raise Fault(f"<{root.tag}> starts neither Pascal VOC nor CVAT labels")

    def _read_json(self, file: str) -> Iterator[Entry]:
        text = self._document(file)
        if not text.strip():
            yield self._empty(Format.LABELME, file)
            return
        document = parse_json(text)
        fields = record(document, "") if isinstance(document, dict) else {}
        tasks = document if isinstance(document, list) else [document]
        if "shapes" in fields:
            yield labelme.read(fields, file)
        elif any(map(label_studio.is_task, tasks)):
            yield from label_studio.read(tasks, file, self._tree)
        elif "images" in fields or "annotations" in fields:
            yield from coco.read(fields, file, self._tree)
        elif own_name(file).lower() not in _PROSE:  # Label Studio adds a notes.json to YOLO sets.
            raise Fault("this is neither COCO, Label Studio nor LabelMe JSON")

    def _empty(self, kind: Format, file: str) -> Entry:
        if not self._has_image(own_name(file)):
            raise Fault("it is empty")
        return Entry(kind, file, own_names(file), ())

    def _has_image(self, name: str) -> bool:
        return not self._stems.isdisjoint((names.fold(name), names.fold(names.stem(name))))

    def _read_text(self, file: str) -> Iterator[Entry]:
        name, folder = own_name(file), names.folder_of(file).lower()
        if self._has_image(name) and not folder.endswith("_not"):
            yield yolo.read(file, self._tree, self.settings.for_label(file))
        elif is_settings(file) or is_split_list(file):
            return
        elif folder.endswith("_not") or self._has_image(name + deeppcb.TESTED):
            yield deeppcb.read(file, self._tree)
        else:
            yield from self._read_unpaired_text(file)

    def _read_unpaired_text(self, file: str) -> Iterator[Entry]:
        """A table, or a YOLO label that lost its image, or a text about something else."""
        text = self._tree.text(file, limits.TEXT_FILE_BYTES)
        is_label = yolo.looks_like_labels(text)
        if not is_label and not own_name(file).lower().startswith(_PROSE):
            try:
                yield from table.read(text, file, self._tree)
            except NotATable:
                is_label = names.among_labels(file)
        if is_label:
            yield yolo.read(file, self._tree, self.settings.for_label(file))
