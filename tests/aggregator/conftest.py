import pytest

from tests.support.federation import running_federation, skip_exports


@pytest.fixture
def federation(tmp_path, monkeypatch):
    skip_exports(monkeypatch, tmp_path / "exported")
    with running_federation(tmp_path) as running:
        yield running
