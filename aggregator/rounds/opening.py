"""Whether a round opens now, whom it asks, and what for. The coordinator saves and runs it."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from aggregator.rounds.phases import Context
from aggregator.rounds.record import Offer, Participation, RoundRecord
from aggregator.state import State
from federation.errors import FederationError
from federation.rounds import choose_sites, reason_to_open
from federation.tensors import fingerprint
from federation.wire.fields import Blob
from federation.wire.messages import TrainRequest
from federation.wire.secure_messages import MAX_COHORT
from models.folder import Manifest

log = logging.getLogger(__name__)

MAX_BACKOFF = 64


def _backoff(recent: Sequence[RoundRecord]) -> int:
    """What the pause is multiplied by. Abandoned rounds cost the sites time and privacy budget."""
    abandoned = len(list(takewhile(lambda record: record.outcome == "abandoned", recent)))
    return min(MAX_BACKOFF, 1 << max(0, abandoned - 1))


def is_stopped(context: Context) -> bool:
    """Whether rounds of either kind now open only on request."""
    stop_after = context.config.rounds.stop_after
    return stop_after is not None and context.registry.state.candidates >= stop_after


def round_if_due(
    context: Context, number: int, idle_seconds: float, recent: Sequence[RoundRecord]
) -> RoundRecord | None:
    """A round of training, if the schedule, new labels or a person call for one.

    `recent` are the last rounds, newest first.
    """
    state, config, fleet = context.registry.state, context.config.rounds, context.fleet
    if is_stopped(context) and not state.round_requested:
        return None
    ready, min_sites = fleet.ready(), context.config.min_sites
    trigger = reason_to_open(
        replace(config.schedule(min_sites), pause_seconds=config.pause_seconds * _backoff(recent)),
        ready_sites=len(ready),
        new_labels=fleet.new_labels(state.learned_revisions),
        idle_seconds=idle_seconds,
        requested=state.round_requested,
        wanted_by_a_site=fleet.wants_round(),
    )
    if trigger is None:
        return None
    secure = context.config.privacy.secure_aggregation
    fraction = min(config.fraction, MAX_COHORT / len(ready)) if secure else config.fraction
    sites = choose_sites(ready, fraction, min_sites, random.SystemRandom())
    record = _training_round(context, number, trigger, sites)
    record.label_revisions = {site: fleet.status(site).label_revision for site in ready}
    log.info("Round %d opens with %d sites: %s", number, len(sites), trigger)
    state.round_requested = False
    return record


def round_for_offer(context: Context, number: int, offer: Offer) -> RoundRecord | None:
    """A round that only judges an offered model, once a site is there to score it."""
    if not context.fleet.present():
        return None
    context.registry.repair()
    context.registry.state.offer = None
    trigger = f"offered by {offer.by}"
    log.info("Round %d judges model %s, %s", number, offer.manifest.id, trigger)
    return RoundRecord(
        number=number,
        trigger=trigger,
        strategy=context.config.strategy.name,
        request=_train_request(context, number, offer.manifest, offer.weights),
        offer=offer,
        phase="exporting",
    )


def _training_round(context: Context, number: int, trigger: str, sites: list[str]) -> RoundRecord:
    registry, state, config = context.registry, context.registry.state, context.config
    registry.repair()  # sites could never finish fetching a damaged file of the release
    try:
        global_model = registry.global_model()
        corrections = {s: registry.put(c) for s in sites if (c := global_model.correction(s))}
    except FederationError as error:
        log.error("The global model returns to the release, because %s", error)
        registry.return_to_release()
        corrections = {}
    strategy = config.strategy
    secure = context.secure_plan(
        sites,
        max_samples=config.privacy.max_boards,
        per_step=strategy.effective_steps(2) != 1,
    )
    request = _train_request(context, number, state, state.global_model.weights)
    return RoundRecord(
        number=number,
        trigger=trigger,
        strategy=strategy.name,
        request=request.model_copy(update={"secure": secure}),
        updates={site: Participation(correction=corrections.get(site)) for site in sites},
    )


def _train_request(
    context: Context, number: int, model: State | Manifest, weights: Blob
) -> TrainRequest:
    config = context.config
    return TrainRequest(
        round=number,
        lineage=context.registry.state.global_model.lineage,
        architecture=model.architecture,
        classes=model.classes,
        fingerprint=fingerprint(model.architecture, model.classes),
        scale=model.scale,
        framing=model.framing.model_dump(exclude_defaults=True),
        plan=config.strategy.plan(config.rounds.steps, config.rounds.learning_rate),
        global_weights=weights,
    )
