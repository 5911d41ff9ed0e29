"""The aggregator's state as plain data, for pages, metrics and the command line."""

from statistics import fmean
from typing import Any

from aggregator.fleet import Fleet
from aggregator.proposals import open_proposals
from aggregator.records import Records
from aggregator.releases.registry import Registry
from aggregator.rounds.naming_lane import NamingLane
from aggregator.rounds.record import Accuracy, Participation, RoundRecord, is_dropped
from aggregator.state import ReleaseRecord
from federation.wire.endpoint import Endpoint
from models.folder import WEIGHTS


def live(registry: Registry, fleet: Fleet, endpoint: Endpoint) -> dict[str, Any]:
    """The classes, what waits, and each site."""
    state = registry.state
    waiting = state.waiting
    return {
        "architecture": registry.manifest.architecture,
        "misfit": state.misfit
        and state.misfit.report(state.network_due_at) | {"rounds": state.new_network_rounds},
        "classes": list(state.classes),
        "classes_requested": list(state.classes_requested),
        "proposals": [
            {"name": name, "sites": sites} for name, sites in open_proposals(state, fleet).items()
        ],
        "offered": state.offer and state.offer.manifest.id,
        "round_requested": state.round_requested,
        "new_labels": fleet.new_labels(state.learned_revisions),
        "waiting": waiting
        and {
            "model": waiting.model.id,
            "round": waiting.round,
            "reason": waiting.finding.reason,
            "offered": waiting.offered,
            "new_network": waiting.new_network,
        },
        "sites": [
            _site(name, fleet, endpoint)
            | {"withdrawn": fleet.status(name).model in registry.withdrawn}
            for name in sorted({*fleet.roster.keys, *fleet.seen})
        ],
        "messages_rejected": endpoint.rejected,
        "last_rejection": endpoint.last_rejection,
    }


def classifier(registry: Registry, naming: NamingLane) -> dict[str, Any]:
    """The release's names with their examples, and the rounds of sums, the newest first."""
    state, running = registry.state.naming, naming.running
    waiting_round = state.waiting.round if state.waiting else None
    return {
        "enabled": naming.names is not None,
        "examples": dict(registry.release.examples),
        "phase": running and running.record.phase,
        "delay": naming.delay,
        "waiting": state.waiting
        and {"model": state.waiting.model.id, "reason": state.waiting.reason},
        "rounds": [
            outcome.model_dump(exclude={"is_incomplete"})
            | {"dropped": is_dropped(outcome, waiting_round)}
            for outcome in state.recent
        ],
    }


def _site(name: str, fleet: Fleet, endpoint: Endpoint) -> dict[str, Any]:
    return {
        "name": name,
        **fleet.status(name).model_dump(
            exclude={"heartbeat_seconds", "instance", "flapping", "naming_round"}
        ),
        "online": fleet.is_online(name) and not fleet.link_problem(name),
        "link_problem": fleet.link_problem(name),
        "excluded": fleet.why_excluded(name),
        "enrolled": name in fleet.roster.keys,
        "seen": fleet.seen[name][0] if name in fleet.seen else None,
        "bytes_received": endpoint.bytes_received[name],
        "bytes_sent": endpoint.bytes_sent[name],
    }


def history(records: Records, count: int, withdrawn: tuple[str, ...]) -> dict[str, Any]:
    """The last rounds and releases, the newest first. `withdrawn` are the ids of such models."""
    rounds, state = records.rounds(count), records.state()
    waiting_round = state.waiting_round if state else None
    return {
        "rounds": [
            _round(record) | {"dropped": is_dropped(record, waiting_round)} for record in rounds
        ],
        "releases": [
            _release(release, records) | {"withdrawn": release.message.model.id in withdrawn}
            for release in records.releases(max(count, 1))
        ],
    }


def _round(record: RoundRecord) -> dict[str, Any]:
    plain = "number trigger strategy phase opened ended outcome reason release"
    return {
        **record.model_dump(include={*plain.split(), "bytes_received", "bytes_sent"}),
        "steps": 0 if record.offer else record.request.plan.steps,
        "offered": record.offer is not None,
        "secure": bool(record.request.secure or record.secure_scoring),
        "samples": record.samples
        or sum(p.reply.samples for p in record.updates.values() if p.reply),
        "candidate": record.candidate and record.candidate.id,
        "updates": {site: _part(part) for site, part in record.updates.items()},
        "set_aside": record.ignored_replies,
        "ballots": {site: _part(part) for site, part in record.reports.items()},
        "accuracy": {site: _accuracy(scores) for site, scores in record.accuracy.items()},
        "pooled": record.pooled and _accuracy(record.pooled),
    }


def _part(part: Participation) -> dict[str, Any]:
    reply = part.reply
    return {
        "standing": part.state,
        **part.model_dump(include={"reason", "share"}),
        "samples": reply.samples if reply else 0,
        "bytes": reply.blob.size if reply and reply.blob else 0,
    }


def _accuracy(scores: Accuracy) -> dict[str, Any]:
    return {
        **scores.model_dump(),
        "candidate_map50": fmean(scores.candidate.values()) if scores.defects else None,
        "release_map50": fmean(scores.release.values()) if scores.defects else None,
    }


def _release(release: ReleaseRecord, records: Records) -> dict[str, Any]:
    message = release.message
    return {
        "sequence": message.sequence,
        "model": message.model.id,
        "detector": message.model.files[WEIGHTS].sha256[:12],
        "rollback": message.rollback,
        "kept": records.release_folder(message.sequence).is_dir(),
        **release.model_dump(mode="json", exclude={"message"}),
    }
