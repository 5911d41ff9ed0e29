"""The names that sites propose for new faults, and the answers that wait to be heard."""

from aggregator.fleet import Fleet
from aggregator.state import State
from federation.wire.messages import SiteStatus


def answers_for(site: str, state: State, fleet: Fleet) -> dict[str, str | None]:
    """The answers to a site's proposals. A name that is already a class needs no person."""
    classes, given = (*state.classes, *state.classes_requested), state.answers.get(site, {})
    return {
        name: name if name in classes else given[name]
        for name in fleet.status(site).proposals
        if name in classes or name in given
    }


def open_proposals(state: State, fleet: Fleet) -> dict[str, list[str]]:
    """The names that wait for an admin, each with the sites that propose it."""
    waiting: dict[str, list[str]] = {}
    for site in sorted(fleet.roster.keys):
        for name in set(fleet.status(site).proposals) - answers_for(site, state, fleet).keys():
            waiting.setdefault(name, []).append(site)
    return dict(sorted(waiting.items()))


def forget_heard_answers(site: str, status: SiteStatus, state: State) -> bool:
    """Forget the answers to names that a site no longer proposes, so that it may ask again.

    Returns whether the state changed.
    """
    given = state.answers.get(site, {})
    heard = given.keys() - set(status.proposals)
    for name in heard:
        del given[name]
    return bool(heard)
