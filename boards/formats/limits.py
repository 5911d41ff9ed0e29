"""What a data set may hold at most. The limits on one image are in `boards.images`."""

LABEL_FILE_BYTES = 256_000_000
"""A JSON, XML or CSV file, which may describe a whole data set."""
TEXT_FILE_BYTES = 32_000_000
"""A list of images, or a table saved as text."""
BOX_FILE_BYTES = 4_000_000
"""One image's YOLO or DeepPCB labels."""
SETTINGS_BYTES = 1_000_000
"""`data.yaml`, `classes.txt` or a class map."""
BOXES_PER_IMAGE = 10_000
CLASS_NAME_LENGTH = 100
NESTING = 200
"""Levels of JSON, XML or YAML. The JSON parser holds this figure by itself."""
XML_ELEMENTS = 3_000_000
TITLE_ROWS = 60
"""Above the header of a table."""
WORKBOOK_BYTES = 64_000_000
"""An Excel workbook's size once unpacked."""
WORKBOOK_CELLS = 5_000_000
"""In one sheet, with the empty ones before each row's last."""
FOLDER_DEPTH = 32
FILES = 2_000_000
ZIP_BYTES = 20_000_000_000
"""A zip's size once unpacked."""
ZIP_RATIO = 200
ZIP_RATIO_FROM_BYTES = 256_000_000
"""Small zips may be packed tighter than ZIP_RATIO, as flat test images are."""
