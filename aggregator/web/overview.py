"""The aggregator's status as the page, the metrics and the command line all show it."""

from datetime import UTC, datetime
from typing import Any

from aggregator.service import Aggregator
from service.broker import EXPIRY_NOTICE

_NAMED = 5


def overview(aggregator: Aggregator, rounds: int) -> dict[str, Any]:
    status = aggregator.status(rounds)
    if warning := renewals_due(status["sites"], datetime.now(UTC)):
        status["alarms"]["site_certificates"] = warning
    return status


def renewals_due(sites: list[dict[str, Any]], now: datetime) -> str | None:
    """A site has its own alarm, but only the federation's operator can renew its certificate."""
    limit = (now + EXPIRY_NOTICE).timestamp()
    due = sorted(
        (site["certificate_ends"], site["name"])
        for site in sites
        if site["enrolled"] and 0 < site["certificate_ends"] <= limit
    )
    if not due:
        return None
    names = [f"{name} ({datetime.fromtimestamp(end, UTC):%Y-%m-%d})" for end, name in due[:_NAMED]]
    more = f" and {len(due) - _NAMED} more" if len(due) > _NAMED else ""
    return f"Ended or ending soon: {', '.join(names)}{more}. Run fedaoi provision renew."
