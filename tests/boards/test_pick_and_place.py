import pytest

from boards.errors import DataError
from boards.pick_and_place import read_placements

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
        (KICAD.replace("top", "inner"), "line 2: the side should be"),
        (KICAD.replace("top", "bottom"), "lists no part on the top side"),
    ],
)
def test_a_file_that_cannot_be_read_whole_says_where(text, message):
    with pytest.raises(DataError, match=message):
        read_placements(text.encode(), "parts.csv", "top")
