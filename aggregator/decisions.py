"""What a person decides: approving or rejecting a candidate, and rolling back.

Each function raises `FederationError`, with words for that person, if it cannot be done.
"""

from aggregator.rounds.coordinator import Coordinator
from aggregator.rounds.record import RoundRecord
from aggregator.state import Candidate
from federation.errors import FederationError

_REPLACED = "the release that it was compared with was replaced"


def approve(coordinator: Coordinator, model_id: str, by: str) -> None:
    """Release the detector or classifier of this id, which must be waiting."""
    if _settle_classifier(coordinator, model_id, True, by):
        return
    waiting, training = _waiting(coordinator, model_id), coordinator.training
    release = coordinator.registry.publish(waiting, f"approved by {by}")
    judged = _round_of(coordinator, waiting)
    for record in judged:
        record.outcome, record.release = "released", release.message.sequence
        record.reason += f"; approved by {by}"
    if training.running and training.running.record.phase == "judging":
        training.abandon(_REPLACED)
    coordinator.announce(*judged)


def reject(coordinator: Coordinator, model_id: str, by: str) -> None:
    """Drop the waiting model of this id, and any global model that descends from it."""
    if _settle_classifier(coordinator, model_id, False, by):
        return
    waiting, training = _waiting(coordinator, model_id), coordinator.training
    coordinator.registry.state.waiting = None
    is_moving = coordinator.registry.state.new_network_rounds is not None
    if not waiting.offered and waiting.new_network == is_moving:
        if training.running and not training.running.record.offer:
            training.abandon(f"{by} rejected the model that it started from")
        coordinator.registry.return_to_release()
    judged = _round_of(coordinator, waiting)
    for record in judged:
        record.outcome, record.reason = "refused", f"rejected by {by}"
    coordinator.announce(*judged)


def roll_back(coordinator: Coordinator, sequence: int | None, by: str) -> None:
    """Release the model of an earlier release again, by default the one before."""
    target = coordinator.registry.rollback_target(sequence)
    coordinator.training.changes.cancel()
    for lane in (coordinator.naming, coordinator.training):
        lane.abandon("the fleet was rolled back")
    reason = f"rolled back to release {target.message.sequence} by {by}"
    coordinator.registry.roll_back(target, reason)
    coordinator.announce()


def _waiting(coordinator: Coordinator, model_id: str) -> Candidate:
    """The waiting detector. A change that was being prepared from it is dropped."""
    state = coordinator.registry.state
    if (waiting := state.waiting) is None:
        raise FederationError("no candidate is waiting for approval")
    if waiting.model.id != model_id:
        raise FederationError(f"the candidate waiting is {waiting.model.id}, not {model_id}")
    coordinator.training.changes.cancel()
    return waiting


def _round_of(coordinator: Coordinator, candidate: Candidate) -> list[RoundRecord]:
    """The record of a candidate's round, unless it is too old to be kept."""
    recent = (one for one in coordinator.training.recent if one.number == candidate.round)
    record = next(recent, None) or coordinator.records.round(candidate.round)
    return [record] if record else []


def _settle_classifier(coordinator: Coordinator, model_id: str, approved: bool, by: str) -> bool:
    """Release or drop the waiting classifier. False if this id is not that classifier's."""
    state = coordinator.registry.state.naming
    if (waiting := state.waiting) is None or waiting.model.id != model_id:
        return False
    state.waiting, sequence = None, None
    if approved:
        coordinator.naming.abandon(_REPLACED)
        release = coordinator.registry.publish_classifier(waiting.model, f"approved by {by}")
        sequence = release.message.sequence
    for judged in (each for each in state.recent if each.number == waiting.round):
        judged.outcome, judged.release = "released" if approved else "refused", sequence
        judged.reason += f"; {'approved' if approved else 'rejected'} by {by}"
    coordinator.announce()
    return True
