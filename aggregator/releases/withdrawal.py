"""Which models a rollback has taken out of service."""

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
