"""Today's running services offer whatever a release's did: routes, metrics, registers, topics."""

import pytest

from tests.released.releases import RELEASES
from tests.released.surface import pinned, services


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return services.describe(tmp_path_factory.mktemp("fleet"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("service", ["station", "aggregator"])
def test_a_service_offers_all_that_the_release_did(today, service, release):
    assert list(services.broken(pinned(release, service), today[service])) == []
