import pytest

from boards.errors import DataError
from tests.support.label_sets import put, put_image, read
from tests.support.workbooks import xls, xlsx

BOX = {"a": [("short", (1000, 20.5, 1200, 60.5))]}
HEADER = "image,class,xmin,ymin,xmax,ymax\n"
SEMICOLONS = HEADER.replace(",", ";")


def read_table(folder, text, name="boxes.csv"):
    put_image(folder / "a.jpg", (2000, 100))
    put(folder / name, text)
    return read(folder)


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS + "a.jpg;short;1000;20,5;1200;60,5\n;;;;;\n",
        SEMICOLONS + "a.jpg;short;1.000;20,5;1.200,0;60,5",
        SEMICOLONS + "a.jpg;short;1\xa0000;20,5;1 200;60,5",
        HEADER + 'a.jpg,short,"1,000",20.5,"1,200.00",60.5',
        HEADER + 'a.jpg,short,1000,"20,5",1200,"60,5"',
        "sep=;\nDefects, week 3\n\n" + SEMICOLONS + "a.jpg;short;1000;20.5;1200;60.5",
        HEADER.replace(",", "\t") + "a.jpg\tshort\t1000\t20,5\t1200\t60,5",
        HEADER + HEADER + r"C:\AOI\A.JPG , Short , 1000 px, 20.5, 1200, 60.5",
        "Defect Type,Left (px),Top (px),Width (px),Height (px),File Name\nshort,1000,20.5,200,40,a",
        "image,label,x_center,y_center,w,h\na.jpg,short,0.55,0.405,0.1,0.4",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,2000,100,short,1000,20.5,1200,60.5",
        "image,class,x1,y1,x2,y2,width,height\na.jpg,short,1000,20.5,1200,60.5,200,40",
        "a.jpg,1000,20.5,1200,60.5,short",
    ],
)
def test_spellings_of_one_box(tmp_path, text):
    assert read_table(tmp_path, text) == (BOX, "")


def test_a_spreadsheets_unicode_text(tmp_path):
    text = (HEADER + "a.jpg,short,1000,20.5,1200,60.5").replace(",", "\t")
    assert read_table(tmp_path, text.encode("utf-16"), "export.txt") == (BOX, "")


def test_x_and_y_say_how_they_were_read(tmp_path):
    boards, problems = read_table(tmp_path, "image,class,x,y,w,h\na.jpg,short,1000,20.5,200,40")
    assert boards == BOX
    assert "read as the top left corner" in problems


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEMICOLONS + "a.jpg;short;1.000;20;1.200;60", "line 2: 1.000 could be thousands or"),
        (HEADER + "a.jpg,short,1000,20,5,1200,60,5", "line 2: more cells than columns"),
        (HEADER + "a.jpg,short,1,2,30,40\n,spur,5,6,70,80", "line 3: the row names no image"),
        ("\n\n" + HEADER + "\na.jpg,short,,,,", "line 5: it is tagged 'short'"),
        (HEADER + 'a.jpg,"short,1,2,30,40\na.jpg,short,1,2,3,4', "line 2: a quotation mark"),
        ("image,class,xmin,ymin,xmax\n", "line 1: the table has no column for ymax"),
        ("image,class,x,y,w,h\na.jpg,short,0.5,0.5,0.1,0.1", "line 1: x and y could be"),
        ("image,class,class,xmin,ymin,xmax,ymax\n", "line 1: two columns are called class"),
    ],
)
def test_ambiguity_is_named_by_line(tmp_path, text, message):
    with pytest.raises(DataError, match=f"boxes.csv, {message}"):
        read_table(tmp_path, text)


@pytest.mark.parametrize("save", [xlsx, xls])
def test_a_workbook_is_read_as_its_table(tmp_path, save):
    rows = [["Week 3"], HEADER.strip().split(","), ["a.jpg", "short", 1000, 20.5, 1200, 60.5]]
    assert read_table(tmp_path, save(rows), f"boxes.{save.__name__}") == (BOX, "")
