from contextlib import suppress
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.config import ConfigPath, Section, load_config
from service.errors import ServiceError


class Camera(Section):
    kind: Literal["usb", "folder"] = "usb"
    frame_rate: float = 1.0
    password: str = ""


class Config(Section):
    name: str
    state_dir: ConfigPath | None = None
    camera: Camera = Camera()


CLEAN = 'name = "Büro"\nstate_dir = "var/state"\n\n[camera]\nkind = "folder"\nframe_rate = 2.5\n'


def load(folder, content):
    path = folder / "agent.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path, Config)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace('"var/state"', r"'var\state'"),
        CLEAN.replace("frame_rate", "Frame-Rate").replace("[camera]", "[CAMERA]"),
        CLEAN.replace('"folder"', '"Folder"'),
        CLEAN.replace("2.5", '"2.5"'),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_settings(tmp_path, content):
    camera = Camera(kind="folder", frame_rate=2.5)
    expected = Config(name="Büro", state_dir=tmp_path / "var/state", camera=camera)
    assert load(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("frame_rate", "framerate", r"line 6: unknown setting .* mean camera.frame_rate\?"),
        ("frame_rate = 2.5", 'state_dir = "x"', r"line 6: .*did you mean state_dir\?"),
        ("2.5", "2,5", "line 6: .*decimals with a point"),
        ("2.5", "nan", "line 6: camera.frame_rate: should be a finite"),
        ("2.5", "true", "frame_rate should be a number"),
        ("2.5", "2.5\nFRAME_RATE = 3", "set twice"),
        ('"folder"', "folder", 'line 5: .*"quotes"'),
        ('"folder"', "\u201cfolder\u201d", "line 5: .*curly quotes"),
        ('"folder"', '"gige"', "line 5: camera.kind: should be 'usb' or 'folder'"),
        ("var/state", r"var\state", "line 2: .*single quotes"),
        ("var/state", r"var\new", "line 2: state_dir: a backslash"),
        ("var/state", "D:/state", "line 2: .*Windows path"),
        ('name = "Büro"', "", "the setting name is required"),
        ("2.5", "[" * 5000, "nested too deeply"),
        ("2.5", "1" * 2_000_000, "at most 1,000,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(ServiceError, match=f"agent.toml.*{message}"):
        load(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize("line", ["password = hunter2", 'pasword = "hunter2"', "password = 2222"])
def test_an_error_never_shows_a_value(tmp_path, line):
    with pytest.raises(ServiceError) as caught:
        load(tmp_path, CLEAN + line)
    assert line.split()[-1].strip('"') not in str(caught.value).replace(str(tmp_path), "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ServiceError, match=r"none\.toml: cannot read .* No such file"):
        load_config(tmp_path / "none.toml", Config)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(at=st.integers(0, len(CLEAN)), junk=st.binary(max_size=6))
def test_damage_gives_settings_or_a_plain_error(tmp_path_factory, at, junk):
    data = CLEAN.encode()
    with suppress(ServiceError):
        config = load(tmp_path_factory.getbasetemp(), data[:at] + junk + data[at + 1 :])
        assert isinstance(config.camera.frame_rate, float)
