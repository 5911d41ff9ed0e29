import pytest

from boards.class_names import ClassMatcher, parse_class_map
from boards.errors import DataError
from tests.support.label_sets import put


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("Mouse-Bite", "mouse_bite"),
        (" MOUSEBITE ", "mouse_bite"),
        ("open", "open_circuit"),
        ("Copper", "spurious_copper"),
        ("pin\u2011hole", "pin_hole"),
        ("Missing\xa0hole\u200b", "missing_hole"),
        ("Solder  Bridge", "solder_bridge"),
    ],
)
def test_spellings(given, name):
    assert ClassMatcher().match(given) == name


def test_a_new_class_gets_one_name():
    matcher = ClassMatcher()
    assert {matcher.match(name) for name in ("cold joint", "ColdJoint")} == {"cold_joint"}


def test_a_rule_for_the_usual_name_covers_its_aliases():
    matcher = ClassMatcher(class_map={"spurious_copper": "spur"})
    assert (matcher.match("copper"), matcher.unused_rules()) == ("spur", [])


def test_a_models_own_classes_beat_the_aliases():
    matcher = ClassMatcher(["Copper", "spurious_copper", "OPEN"])
    names = ["copper", "Spurious copper", "open_circuit", "opens"]
    assert [matcher.match(name) for name in names] == ["Copper", "spurious_copper", "OPEN", "OPEN"]


def test_the_users_map_goes_first_and_once():
    matcher = ClassMatcher(class_map={"Short": "spur", "spur": "Short", "dust": "", "tpyo": "open"})
    assert [matcher.match(name) for name in ("short", "SPUR", "Dust")] == ["spur", "short", ""]
    assert matcher.unused_rules() == ["tpyo"]


@pytest.mark.parametrize(
    "content",
    [
        '[classes]\r\n"Kurz schluß" = "short" # German\r\n'.encode("cp1252"),
        "Kurz schluß;short\n;\n".encode("utf-8-sig"),
        "Kurz schluß: short",
        '{"Kurz schluß": "short"}',
    ],
)
def test_a_map_from_a_file_and_from_the_command_line(tmp_path, content):
    rules = [str(put(tmp_path / "map", content)), "dust="]
    assert parse_class_map(rules) == {"Kurz schluß": "short", "dust": ""}


@pytest.mark.parametrize(
    ("rules", "message"),
    [(["a=b", "A=c"], "already mapped"), (["=b"], "expected OLD=NEW"), (["none"], "or a file")],
)
def test_bad_maps(rules, message):
    with pytest.raises(DataError, match=message):
        parse_class_map(rules)
