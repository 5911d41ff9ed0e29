"""Signing keys and this machine's certificates."""

from collections.abc import Iterator
from datetime import UTC, datetime

from agent.config import AgentConfig
from fedaoi.doctor.result import CheckResult
from fedaoi.services import ServiceConfig
from federation.errors import FederationError
from federation.wire.keys import Roster, read_private_key, read_public_key
from service.broker import (
    EXPIRY_NOTICE,
    BrokerConfig,
    certificate_ends,
    certificate_warning,
    tls_context,
)
from service.errors import ServiceError

COPY_AGAIN = "Run this with sudo, or copy the file again from this machine's provisioned folder."
RENEW = "`fedaoi provision renew` makes a new one. If the date surprises you, check the clock."


def check_keys(config: ServiceConfig) -> CheckResult:
    """Whether the federation's signing keys can be read."""
    try:
        if isinstance(config, AgentConfig):
            assert config.learning.signing_key and config.learning.aggregator_key
            read_private_key(config.learning.signing_key)
            read_public_key(config.learning.aggregator_key)
            members = config.learning.privacy.members_dir
            if members and (problems := Roster(members).problems):
                raise FederationError("; ".join(problems))
            return CheckResult("keys", "ok", "The site's key and the aggregator's are sound")
        read_private_key(config.signing_key)
        roster = Roster(config.sites_dir)
    except FederationError as error:
        return CheckResult("keys", "failed", str(error), COPY_AGAIN)
    if roster.problems:
        return CheckResult("keys", "failed", "; ".join(roster.problems), COPY_AGAIN)
    found = f"Sites enrolled: {len(roster.keys)}"
    if len(roster.keys) < config.min_sites:
        remedy = f"Copy more sites' .pub files into {config.sites_dir}, or lower rounds.min_sites."
        return CheckResult("keys", "warning", f"{found}, too few for a round", remedy)
    return CheckResult("keys", "ok", found)


def check_certificates(broker: BrokerConfig) -> Iterator[CheckResult]:
    """Whether this machine's TLS certificates load, and when they end."""
    if not (broker.ca or broker.certificate):
        return
    try:
        tls_context(broker)
    except ServiceError as error:
        yield CheckResult("certificates", "failed", str(error), COPY_AGAIN)
        return
    now = datetime.now(UTC)
    if warning := certificate_warning(broker, now):
        ended = certificate_warning(broker, now - EXPIRY_NOTICE)
        yield CheckResult("certificates", "failed" if ended else "warning", warning, RENEW)
    elif ends := certificate_ends(broker):
        found = f"{broker.certificate} lasts until {datetime.fromtimestamp(ends, UTC):%Y-%m-%d}"
        yield CheckResult("certificates", "ok", found)
    else:
        yield CheckResult("certificates", "ok", f"{broker.ca} is sound")
