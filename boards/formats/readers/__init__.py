"""Stage 2: one reader for each label format. To add one, write its file and list it here."""

from boards.formats.listing.tree import CLASS_LIST_SUFFIXES
from boards.formats.readers import coco, cvat, deeppcb, label_studio, labelme, table, voc, yolo

READERS = (
    coco.READER,
    cvat.READER,
    voc.READER,
    label_studio.READER,
    labelme.READER,
    deeppcb.READER,
    yolo.READER,
    table.READER,
)
"""A file goes to the first that recognises it. Where two label one image, the earlier is used."""
LABEL_SUFFIXES = frozenset(CLASS_LIST_SUFFIXES).union(*(reader.suffixes for reader in READERS))
