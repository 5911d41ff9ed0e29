"""Finding a table's header, its delimiter and what each column holds."""

import re
from dataclasses import dataclass

from boards.formats import names
from boards.formats.entries import ParseError
from boards.formats.parsing.tables import column_positions, header_candidates, plain_heading
from boards.formats.parsing.text import is_number
from boards.formats.readers.qualifiers import QUALIFIERS

# Spellings without case and punctuation. Where a table has several, the earliest is used.
_SPELLINGS = {
    "image": "imagepath filepath filename imagename imagefile image img file path picture imageid",
    "label": "classname labelname categoryname class label category defecttype defect type name",
    "xmin": "xmin x1 left xtl minx bboxx boxx x",
    "ymin": "ymin y1 top ytl miny bboxy boxy y",
    "xmax": "xmax x2 right xbr maxx",
    "ymax": "ymax y2 bottom ybr maxy",
    "x_center": "xcenter xcentre centerx centrex cx xc",
    "y_center": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth bboxw boxw w width",
    "height": "bboxheight boxheight bboxh boxh h height",
    "image_width": "imagewidth imgwidth imgw",
    "image_height": "imageheight imgheight imgh",
    "split": "split subset set",
    "verdict": "verdict result status",
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BOXES = (
    _CORNERS,
    ("x_center", "y_center", "width", "height"),
    ("xmin", "ymin", "width", "height"),
)
_MAKESENSE = ("label", *_BOXES[-1], "image", "image_width", "image_height")


class NotATable(ParseError):
    """The file has none of the columns, so it may well be about something else."""


@dataclass(frozen=True)
class BoxColumns:
    delimiter: str
    first_line: int
    count: int
    positions: dict[str, int]
    box: tuple[str, ...]
    header: tuple[str, ...] = ()
    plain_xy: bool = False
    """Whether the columns are just x and y, which may mean the corner or the centre."""

    def is_header(self, cells: list[str]) -> bool:
        """Tables that were pasted together repeat their header."""
        at = self.positions["image"]
        return at < min(len(cells), len(self.header)) and _plain(cells[at]) == self.header[at]


def _plain(heading: str) -> str:
    return re.sub("(px|pixels)$", "", plain_heading(heading))


def find_columns(text: str) -> BoxColumns:
    """Find the header of a table of boxes, or recognise a form that has none."""
    near_miss: ParseError | None = None
    for line, delimiter, cells in header_candidates(text[:200_000].split("\n")):
        try:
            if columns := _from_header(cells, delimiter, line):
                return columns
        except ParseError as error:
            near_miss = near_miss or error
        if not near_miss and (columns := _without_header(cells, delimiter, line)):
            return columns
    raise near_miss or NotATable(
        "no row names the columns of a table of boxes, such as image,class,xmin,ymin,xmax,ymax"
    )


def is_table(text: str) -> bool:
    """Whether the text has a table's columns, or at least most of them."""
    try:
        find_columns(text)
    except ParseError as error:
        return not isinstance(error, NotATable)
    return True


def _from_header(cells: list[str], delimiter: str, line: int) -> BoxColumns | None:
    header = tuple(map(_plain, cells))
    positions = column_positions(header, _SPELLINGS)
    if len(positions.keys() - {"verdict"}) < 4:
        return None
    if "image" not in positions and "name" in header and header[positions["label"]] != "name":
        positions["image"] = header.index("name")
    box = max(_BOXES, key=lambda keys: sum(key in positions for key in keys))
    needed = ("image", "label", *box)
    if missing := [key for key in needed if key not in positions]:
        raise ParseError(f"the table has no column for {' or '.join(missing)}", f"line {line}")
    if twice := [key for key in needed if header.count(header[positions[key]]) > 1]:
        raise ParseError(f"two columns are called {cells[positions[twice[0]]]}", f"line {line}")
    if box == _CORNERS:  # Beside four corners, width and height are mostly the image's.
        for side in ("width", "height"):
            if side in header:
                positions.setdefault(f"image_{side}", header.index(side))
    plain_xy = box == _BOXES[-1] and header[positions["xmin"]] == "x"
    positions |= {heading: at for at, heading in enumerate(header) if heading in QUALIFIERS}
    count = max(at for at, heading in enumerate(header) if heading) + 1
    return BoxColumns(delimiter, line + 1, count, positions, box, header, plain_xy)


def _without_header(cells: list[str], delimiter: str, line: int) -> BoxColumns | None:
    """The forms of makesense.ai, and of RetinaNet, which Roboflow also writes."""
    if len(cells) == len(_MAKESENSE) and names.is_image(cells[5].strip()):
        if is_number(cells[0]) or not all(map(is_number, cells[1:5] + cells[6:])):
            return None
        positions = {key: at for at, key in enumerate(_MAKESENSE)}
        return BoxColumns(delimiter, line, len(cells), positions, _BOXES[-1])
    if len(cells) != 6 or not names.is_image(cells[0].strip()):
        return None
    if any(cells[1:]) and (is_number(cells[5]) or not all(map(is_number, cells[1:5]))):
        return None
    positions = {key: at for at, key in enumerate(("image", *_CORNERS, "label"))}
    return BoxColumns(delimiter, line, len(cells), positions, _CORNERS)
