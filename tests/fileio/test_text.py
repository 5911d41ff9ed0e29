import pytest

from fileio.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_comes_out_the_same_however_it_was_saved(encoding, line_end):
    text = "short\n" * 40_000 + "Lötbrücke, Größe\n"
    assert decode(text.replace("\n", line_end).encode(encoding)).text == text


def test_binary_data_is_no_text():
    with pytest.raises(UnicodeError, match="not text"):
        decode(bytes(100))
