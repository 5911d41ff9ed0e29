import pytest

from boards.errors import DataError
from boards.pick_and_place import read_placements
from tests.support.workbooks import xls, xlsx

KICAD = """Ref,Val,Package,PosX,PosY,Rot,Side
"C1","4,7µF","C_0603",25.400000,-12.700000,90.000000,top
"R2","10k","R_0402",1.000000,2.000000,0.000000,bottom
"""
FILES = {
    "KiCad": KICAD.encode(),
    "a cell of two lines": KICAD.replace("4,7µF", "4,7µF\n16 V").encode(),
    "KiCad's text": b"""### Footprint positions
## Unit = inches, Angle = deg.
## Side : All
# Ref     Val       Package    PosX       PosY       Rot  Side
C1        4u7       C_0603     1.0000   -0.5000   90.0000  top
## End
""",
    "Altium": """Altium Designer Pick and Place Locations\r
C:\\Projects\\Größe.csv\r
\r
=====\r
Units used: mil\r
\r
"Designator","Comment","Layer","Footprint","Center-X(mil)","Center-Y(mil)","Rotation"\r
"C1","4.7µF","TopLayer","0603","1000","-500","90"\r
"R2","10k","BottomLayer","0402","1","2","0"\r
""".encode("cp1252"),
    "older Altium": b""""Designator","Footprint","Mid X","Mid Y","Ref X","Ref Y","Layer"
""
"C1","0603","25.4mm","-12.7mm","1mm","1mm","T"
""",
    "a German spreadsheet": "sep=;\nRef;Val;PosX;PosY;;\nC1;4,7µF;25,4;-12,7;;\n;;;;\n".encode(
        "utf-8-sig"
    ),
    "Unicode text": "Designator\tMid X\tMid Y\r\nC1\t25.4\t\u221212.7\r\n".encode("utf-16"),
    "spaces in the last column": b"""Designator Mid X Mid Y TB Rotation Comment

C1  1000mil  -500mil  T  0.00  4u7 16 V
""",
    "single-letter headings": b"Ref X Y Side\nC1 25.4 -12.7 top",
    "a ruled line": b"RefDes\tX (mm)\tY (mm)\n------\t---\t---\n=====\nC1\t25.4\t-12.7",
    "a hole on an inner layer": b"Ref,Layer,X,Y\nH1,MidLayer1,1,2\nC1,TopLayer,25.4,-12.7",
    "a unit without brackets": b"Ref,X_mil,Y in\nC1,1000,-0.5",
    "a unit in spaced brackets": b"Ref X (cm) Y (cm)\nC1 2.54 -1.27",
    "a column of units": b"Ref,X,Y,Unit\nC1,1000,-500,mil",
    "a unit below the header": b"# RefDes, X, Y\n# X,Y in mils.\nC1,1000,-500",
    "thousands": b'Ref,X(mil),Y(mil)\nC1,"1,000",-500.0',
    "an unknown side heading": b"Ref,Tol,X,Y,Seite\nC1,F,25.4,-12.7,Top\nR2,F,1,2,Bot",
    "a column for mirroring": b"Ref,X,Y,Mirror\nC1,25.4,-12.7,NO\nR2,1,2,YES",
    "a repeated header": (KICAD + KICAD.splitlines()[0]).encode(),
    "Eagle": b"C1 25.40 -12.70  90 4u7 16V C0603\n",
    "a workbook": xlsx([["Parts"], [], ["Ref", "X", "Y"], ["C1", 25.4, -12.7]], [["Read me"]]),
    "an old workbook": xls([["Ref", "X", "Y", "Side"], ["C1", "25.4mm", -12.7, "T"]]),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_way_of_saving_gives_the_same_part(kind):
    assert read_placements(FILES[kind], "parts.csv", "top") == [("C1", 25.4, -12.7)]


def test_the_side_and_an_unstated_unit_are_the_callers():
    assert read_placements(KICAD.encode(), "parts.csv", "bottom", "inch") == [("R2", 25.4, 50.8)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ref,Qty\nC1,2\n", "no row names the columns"),
        (KICAD.replace("25.400000", "n/a"), "line 2: X should be a number"),
        (KICAD.replace("25.400000", "25,4"), "line 2: has 8 cells under 7 headings"),
        (KICAD[:-25], "line 3: has 5 cells"),
        (KICAD.replace("top", "left"), "line 2: the side should be"),
        (KICAD.replace("top", "bottom"), "lists no part on the top side"),
        ("Ref,X,Y,PCB side\nC1,1,2,1", "line 2: the side should be top or bottom, not '1'"),
        ("Ref Val Pack X Y Rot\nC1 4u7 16V 0603 1 2 0", "line 2: has 7 cells under 6"),
        ("Ref Part Number X Y Rot\nC1 4711 1 2 0", "line 2: has 5 cells under 6"),
        ("Ref Pack X Y Comment\nC1 SMD 0603 1 2 new", "line 2: has 6 cells under 5"),
        ("Ref;X;Y\nC1;1.000;2.000", "line 2: 1.000 could be thousands or decimals"),
        ("C1 0603 25.4 12.7 90", "no row names the columns"),
        ("Ref,X,Y\nC1,1,2," + '"a",' * 5000, "line 2: a row is over 10,000 characters"),
        (b"PK\x03\x04 cut short", "not a whole Excel workbook"),
        (xlsx([["Ref", "X", "Y"]], [["Ref", "X", "Y"]]), "sheets Sheet0, Sheet1 each hold"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_whole_says_where(text, message):
    with pytest.raises(DataError, match=message):
        read_placements(text.encode() if isinstance(text, str) else text, "parts.csv", "top")


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "  "])
@pytest.mark.parametrize("column", [1, 4])
@pytest.mark.parametrize(
    "text", ['"Header, 0.1""', '"Socket 0.05" 2 rows"', '"0.1", gold"', '"the "big" one"', '"1"""']
)
def test_quotes_that_were_not_escaped_cost_no_part(delimiter, column, text):
    rows = [["Ref", "Val", "X", "Y", "Notes"]]
    rows += [[f'"J{n}"', '""', str(n), "7", '""'] for n in (1, 2, 3)]
    rows[1][column] = text
    data = "\n".join(map(delimiter.join, rows)).encode()
    assert read_placements(data, "x", "top") == [("J1", 1, 7), ("J2", 2, 7), ("J3", 3, 7)]


def test_a_quote_that_is_never_closed_swallows_no_part():
    data = b'Ref,X,Y,Notes\nJ1,1,7,"cut off\nJ2,2,7,"two\nlines"\nJ3,3,7,""'
    assert [part.designator for part in read_placements(data, "x", "top")] == ["J1", "J2", "J3"]


def test_eagle_names_the_side_in_the_suffix():
    assert read_placements(FILES["Eagle"], "a.MNB", "bottom") == [("C1", 25.4, -12.7)]
    with pytest.raises(DataError, match="no part on the top side"):
        read_placements(FILES["Eagle"], "a.mnb", "top")


def test_a_negated_x_on_the_bottom_is_detected_or_asked_about():
    def bottom_x(top, bottom, **choice):
        rows = [f"U{x},{x},5,top" for x in top] + [f"C{x},{x},5,bottom" for x in bottom]
        data = "\n".join(["Ref,PosX,PosY,Side", *rows]).encode()
        return [part.x_mm for part in read_placements(data, "x", "bottom", **choice)]

    assert bottom_x([3, 60], [-15, -45]) == bottom_x([3, 60], [15, 45]) == [15, 45]
    assert bottom_x([-3, -60], [15, 45]) == bottom_x([-30, 30], [-15, -45]) == [-15, -45]
    with pytest.raises(DataError, match="KiCad may have negated it"):
        bottom_x([], [-15, -45])
    assert bottom_x([], [-15], negated_x=True) == [15]
    assert bottom_x([3], [-15], negated_x=False) == [-15]


@pytest.mark.parametrize("limit", ["WORKBOOK_CELLS", "WORKBOOK_BYTES"])
def test_a_workbook_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(f"boards.formats.limits.{limit}", 5)
    with pytest.raises(DataError, match=r"too large|unpacks to over"):
        read_placements(FILES["a workbook"], "x", "top")
