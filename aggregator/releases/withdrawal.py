"""Which models a rollback has taken out of service, and which it has released again."""

from collections.abc import Iterable

from federation.wire.messages import MAX_WITHDRAWN, Release


def withdrawn_models(releases: Iterable[Release], lost: Iterable[str] = ()) -> tuple[str, ...]:
    """Their ids, given all releases from the oldest. One that is released again is in service.

    `lost` are those withdrawn by rollbacks that are missing from `releases` after a restore.
    """
    standing: list[str] = []
    withdrawn: list[str] = []
    for release in releases:
        model = release.model.id
        if release.rollback:
            # A rollback to a withdrawn model undoes only the release before it.
            kept = standing.index(model) if model in standing else len(standing) - 1
            standing, withdrawn = standing[:kept], [*withdrawn, *standing[kept:]]
        standing = [*(each for each in standing if each != model), model]
        withdrawn = [each for each in withdrawn if each != model]
    return tuple(dict.fromkeys([*withdrawn, *lost]))[-MAX_WITHDRAWN:]


def reissued_models(releases: Iterable[Release]) -> dict[str, int]:
    """The newest number of each model that has several, given all releases from the oldest."""
    seen: set[str] = set()
    newest: dict[str, int] = {}
    for release in releases:
        if release.model.id in seen:
            newest[release.model.id] = release.sequence
        seen.add(release.model.id)
    return dict(sorted(newest.items(), key=lambda item: item[1])[-MAX_WITHDRAWN:])
