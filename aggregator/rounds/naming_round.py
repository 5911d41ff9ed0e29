"""The phases of a round of sums: pooling the sites' sums, and checking their classifier."""

import numpy as np

from aggregator.rounds.context import Context
from aggregator.rounds.record import NamingRound, accepted
from aggregator.state import Contribution, PendingClassifier
from federation import class_sums, lifecycle, naming_gate
from federation.class_sums import MAX_EXAMPLES, NO_CONTRIBUTION
from federation.gate import RefusalStreak
from federation.rounds import share_of
from federation.update import UpdateRefused
from federation.wire.messages import CheckRequest, ModelFiles, PoolRequest, Reply
from federation.wire.secure_messages import MAX_COHORT
from models.classifier import FEATURES, Sums
from models.classifier.sums import FORMAT_VERSION
from models.errors import ModelError
from models.folder import MANIFEST, SUMS

AWAY = ""
"""In place of a contribution's id, for a site whose present one a round has had to go without."""
_THE_SUM = "the sum"


def _numbers(site: str, data: bytes, size: int) -> class_sums.Integers:
    if len(data) != size:
        raise UpdateRefused(site, f"sent {len(data)} bytes where {size} were asked for")
    return class_sums.from_bytes(data)


class PoolPhase:
    """Adds the sites' sums to those that the model came with, and makes a candidate of them.

    A plain round asks only the sites whose sums have changed, and has kept those of the others.
    """

    def __init__(self, context: Context, round: NamingRound) -> None:
        self._context, self._round = context, round
        self._request = PoolRequest(
            round=round.number,
            names=round.names,
            sums_format=FORMAT_VERSION,
            length=class_sums.flat_length(len(round.names), FEATURES),
            secure=context.secure_plan(round.updates),
        )
        self._received: dict[str, Contribution] = {}
        self._secure_total = Sums.of()
        self.max_bytes = 8 * self._request.length
        self.quorum = context.config.privacy.min_sites if self._request.secure else 0

    def task(self, site: str) -> PoolRequest:
        return self._request

    def take(self, site: str, reply: Reply) -> None:
        assert reply.blob
        store = self._context.registry.store
        sums = self._screened(site, store.read(reply.blob), sites=1)
        self._received[site] = Contribution(id=reply.contribution, sums=store.put(sums.to_bytes()))

    def take_sum(self, data: bytes) -> None:
        self._secure_total = self._screened(_THE_SUM, data, len(accepted(self._round.updates)))

    def _screened(self, site: str, data: bytes, sites: int) -> Sums:
        names = self._round.names
        parts = class_sums.split(_numbers(site, data, self.max_bytes), len(names), FEATURES)
        if parts[0].max() > MAX_EXAMPLES * sites:
            raise UpdateRefused(site, f"claims over {MAX_EXAMPLES} examples of a class for a site")
        sums = Sums.from_upper(names, *parts)
        if problem := sums.problem():
            raise UpdateRefused(site, problem)
        return sums

    def finish(self) -> None:
        round, context = self._round, self._context
        registry, replies = context.registry, accepted(round.updates)
        if self._request.secure:
            registry.state.naming.kept = {}
            total, pooled = self._secure_total, {s: r.contribution for s, r in replies.items()}
        else:
            total, pooled = self._add_kept_sums()
        round.tried = self._tried(replies)
        try:
            round.candidate = registry.pooled_candidate(total, pooled.values())
        except ModelError as error:
            round.end("abandoned", str(error))
            return
        names = registry.models.manifest(round.candidate).examples
        lost = [name for name in registry.release.examples if name not in names]
        away = sorted(
            site for site, one in round.tried.items() if one == AWAY and site not in pooled
        )
        if registry.models.have_same_classifier(round.candidate, registry.release.message.model):
            registry.state.naming.waiting = None
            round.end("refused", "the classifier is the same as the release's")
        elif lost and away:
            reason = f"without {', '.join(away[:5])}, it would lose the name {', '.join(lost)}"
            round.end("refused", reason)
        else:
            round.ask_for_reports([s for s in context.fleet.present() if s in pooled][:MAX_COHORT])
            round.phase = "checking"

    def _add_kept_sums(self) -> tuple[Sums, dict[str, str]]:
        """The total, and the id of each site's part in it. An offline site's last sums count."""
        registry, enrolled = self._context.registry, self._context.fleet.roster.keys
        state = registry.state.naming
        state.kept = {
            site: one
            for site, one in (state.kept | self._received).items()
            if site in enrolled and NO_CONTRIBUTION not in (one.id, self._round.offered.get(site))
        }
        total = sum((registry.models.sums(one.sums) for one in state.kept.values()), Sums.of())
        return total, {site: one.id for site, one in state.kept.items()}

    def _tried(self, replies: dict[str, Reply]) -> dict[str, str]:
        round, state = self._round, self._context.registry.state.naming
        enrolled = self._context.fleet.roster.keys
        absent = {
            site: one if site in state.kept or one == NO_CONTRIBUTION else AWAY
            for site, one in state.tried.items()
        }
        answered = {site: reply.contribution for site, reply in replies.items()}
        tried = absent | round.offered | answered | dict.fromkeys(round.missed, AWAY)
        return {site: one for site, one in tried.items() if site in enrolled}

    def close(self) -> None:
        self._received.clear()


class CheckPhase:
    """Pools the sites' leave-one-out counts, and puts the candidate through the gate."""

    def __init__(self, context: Context, round: NamingRound) -> None:
        assert round.candidate
        self._context, self._round, self._candidate = context, round, round.candidate
        self._counts = np.zeros((len(round.names), naming_gate.COLUMNS), np.int64)
        self._request = CheckRequest(
            round=round.number,
            names=round.names,
            candidate=_manifest_and_sums(round.candidate),
            release=_manifest_and_sums(context.registry.release.message.model),
            length=self._counts.size,
            secure=context.secure_plan(round.reports) if round.reports else None,
        )
        self.max_bytes = self._counts.nbytes
        self.quorum = share_of(len(round.reports), context.config.rounds.quorum, 1)

    def task(self, site: str) -> CheckRequest:
        return self._request

    def take(self, site: str, reply: Reply) -> None:
        assert reply.blob
        self._add(site, self._context.registry.store.read(reply.blob), sites=1)

    def take_sum(self, data: bytes) -> None:
        self._add(_THE_SUM, data, len(accepted(self._round.reports)))

    def _add(self, site: str, data: bytes, sites: int) -> None:
        counts = _numbers(site, data, self.max_bytes).reshape(self._counts.shape)
        if not naming_gate.are_possible(counts, sites):
            raise UpdateRefused(site, "no examples could give its counts")
        self._counts += counts

    def finish(self) -> None:
        round, registry, config = self._round, self._context.registry, self._context.config
        finding = naming_gate.judge(round.names, self._counts, config.naming.tolerance)
        outcome = lifecycle.conclude(finding, config.gate.approval, RefusalStreak()).outcome
        registry.state.naming.waiting = None
        if outcome == "awaiting_approval":
            waiting = PendingClassifier(
                model=self._candidate, round=round.number, reason=finding.reason
            )
            registry.state.naming.waiting = waiting
        elif outcome == "released":
            release = registry.publish_classifier(self._candidate, finding.reason)
            round.release = release.message.sequence
        round.end(outcome, finding.reason)

    def close(self) -> None:
        """Do nothing, as this phase holds nothing open."""


def _manifest_and_sums(model: ModelFiles) -> ModelFiles:
    files = {name: blob for name, blob in model.files.items() if name in (MANIFEST, SUMS)}
    return model.model_copy(update={"files": files})
