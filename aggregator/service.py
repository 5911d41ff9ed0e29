"""The aggregator as others see it: run it, read its status, act on it. Safe from any thread."""

import hashlib
import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aggregator import catch_up, decisions, report
from aggregator.config import AggregatorConfig
from aggregator.fleet import Fleet
from aggregator.proposals import open_proposals
from aggregator.records import Records
from aggregator.releases.registry import Registry
from aggregator.rounds.context import Context
from aggregator.rounds.coordinator import Coordinator
from aggregator.rounds.record import Offer
from boards.class_names import ClassMatcher, tidy
from federation.errors import FederationError
from federation.lifecycle import check_new_class
from federation.wire.blobs import BlobStore
from federation.wire.endpoint import Endpoint
from federation.wire.fields import MAX_CLASSES, MAX_WORD
from federation.wire.keys import Roster, read_private_key
from federation.wire.link import Link
from federation.wire.messages import SiteStatus
from federation.wire.topics import AGGREGATOR, Topics
from models.blas import one_blas_thread
from models.errors import ModelError
from models.folder import STARTER, SUMS, WEIGHTS, Manifest
from models.inspector import RESERVED_LABELS
from models.networks.architectures import architecture_named
from service.broker import broker_client, certificate_warning

log = logging.getLogger(__name__)

HOUSEKEEPING_SECONDS, HOUSEKEEPING_SECONDS_A_SITE = 2.0, 0.01
"""Housekeeping reads every site's key and saves its status, so large fleets do it less often."""
RETRY_SECONDS = 5.0
STORAGE_FAULTS = (OSError, sqlite3.Error)


class Aggregator:
    """The coordinating service. An action that cannot be done raises `FederationError`."""

    def __init__(self, config: AggregatorConfig) -> None:
        self.config = config
        key, roster = read_private_key(config.signing_key), Roster(config.sites_dir)
        topics = Topics(config.broker.prefix)
        link = Link(broker_client(config.broker, AGGREGATOR), topics.of("up", "+", "+"))
        self._lock = threading.Lock()
        self._records = Records(config.state_dir)
        with self._records.checked():
            self._fleet = Fleet(roster, self._records.sites(), config.privacy.secure_aggregation)
        self._endpoint = Endpoint(
            link,
            topics,
            BlobStore(config.state_dir / "blobs"),
            sends="down",
            key=key,
            sender_key=lambda site: roster.keys.get(site),
            may_serve=lambda site, digest: self._coordinator.may_serve(site, digest),
        )
        self._coordinator = self._load()
        self._fault: str | None = None
        self._connections = 0
        self._housekeeping_at = 0.0

    def _load(self) -> Coordinator:
        config, store = self.config, self._endpoint.store
        registry = Registry(config.state_dir, self._records, store, config.model or STARTER)
        context = Context(config, registry, self._fleet)
        coordinator = Coordinator(context, self._records, self._endpoint)
        catch_up.repeat_lost_rollback(coordinator)
        return coordinator

    def run(self, stop: threading.Event, alive: Callable[[], None] = lambda: None) -> None:
        self._endpoint.link.start()
        try:
            while not stop.is_set():
                try:
                    with self._changing(), one_blas_thread():
                        self._step()
                except FederationError as error:
                    log.error("%s", error)
                    self._fault = self._fault or str(error)
                    stop.wait(RETRY_SECONDS)
                alive()
                self._endpoint.wait(self._coordinator.seconds_to_wait)
        finally:
            with self._lock:
                self._coordinator.close()
            self._endpoint.link.stop()

    @contextmanager
    def _changing(self) -> Iterator[Coordinator]:
        """Hold the lock. After a failed write memory is ahead of the disk, so all is read again."""
        with self._lock:
            try:
                if self._fault:
                    self._coordinator.close()
                    self._coordinator, self._fault = self._load(), None
                yield self._coordinator
            except STORAGE_FAULTS as error:
                self._fault = f"the disk or the database failed: {error}"
                raise FederationError(self._fault) from None
            except ModelError as error:
                raise FederationError(str(error)) from None

    def _step(self) -> None:
        link, fleet, now = self._endpoint.link, self._fleet, time.monotonic()
        if now >= self._housekeeping_at:
            for_its_size = HOUSEKEEPING_SECONDS_A_SITE * len(fleet.roster.keys)
            self._housekeeping_at = now + max(HOUSEKEEPING_SECONDS, for_its_size)
            fleet.roster.refresh()
            self._records.save_sites(fleet.seen)
        if link.problem:
            fleet.connected_at = math.inf
        elif link.connections != self._connections:
            self._connections, fleet.connected_at = link.connections, now
            self._coordinator.sync_sites(fleet.roster.keys, roll_call=True)
        self._endpoint.shut_out_floods(fleet.roster.keys)
        messages = self._endpoint.receive()
        for site, message in messages:
            if isinstance(message, SiteStatus):
                catch_up.hear(self._coordinator, site, message)
        self._coordinator.step(messages)
        self._endpoint.flush()

    def alarms(self) -> dict[str, str]:
        """The text of each active alarm, by name."""
        link, fleet = self._endpoint.link, self._fleet
        sites, withdrawn = sorted(fleet.roster.keys), self._coordinator.registry.withdrawn
        unsteady = [f"{site}: {why}" for site in sites if (why := fleet.link_problem(site))]
        stale = ", ".join(site for site in sites if fleet.status(site).model in withdrawn)
        flooding = ", ".join(sorted(self._endpoint.floods.muted()))
        found = {
            "flood": flooding and f"Too many messages from {flooding}, which is not heard for now.",
            "storage": self._fault,
            "broker": link.trouble,
            "certificate": certificate_warning(
                self.config.broker, broker_ends=link.certificate_ends
            ),
            "site_keys": "; ".join(self._fleet.roster.problems),
            "site_links": "; ".join(unsteady),
            "withdrawn_model": stale and f"A withdrawn model is still on the line at {stale}.",
            "behind": catch_up.alarm(self._coordinator),
            **self._coordinator.training.changes.alarms,
            "classifier": self._coordinator.naming.problem,
        }
        return {name: text for name, text in found.items() if text}

    def status(self, rounds: int = 50) -> dict[str, Any]:
        """The fleet's state and last `rounds`, for JSON. Only its operator may see every site's."""
        with self._lock:
            registry = self._coordinator.registry
            live = report.live(registry, self._fleet, self._endpoint)
            classifier = report.classifier(registry, self._coordinator.naming)
            withdrawn = registry.withdrawn
        return {
            **live,
            "classifier": classifier,
            "strategy": self.config.strategy.name,
            "change_network": self.config.rounds.change_network,
            "min_sites": self.config.min_sites,
            "secure_aggregation": self.config.privacy.secure_aggregation,
            "alarms": self.alarms(),
            **report.history(self._records, rounds, withdrawn),
        }

    def open_round(self) -> None:
        """Ask for a round. It opens once the present one has ended and enough sites have labels."""
        with self._changing() as coordinator:
            _request(coordinator, round=True)
        self._endpoint.wake()

    def catch_up(self) -> None:
        """Number new releases and rounds above those that the sites say they have seen."""
        with self._changing() as coordinator:
            catch_up.begin(coordinator)
        self._endpoint.wake()

    def add_class(self, name: str) -> None:
        """Ask for a class. It is added between rounds, and reaches stations as a release."""
        with self._changing() as coordinator:
            state = coordinator.registry.state
            check_new_class(tidy(name), (*state.classes, *state.classes_requested), RESERVED_LABELS)
            _request(coordinator, classes=(tidy(name),))

    def answer_proposal(self, name: str, as_class: str | None, by: str) -> str | None:
        """Make a proposed name a class, new or existing, or decline it with None.

        Returns the class. A round follows, in which the labels made so far train.
        """
        with self._changing() as coordinator:
            state = coordinator.registry.state
            if not (sites := open_proposals(state, self._fleet).get(name)):
                raise FederationError(f"no site is waiting for an answer about {name}")
            taken = (*state.classes, *state.classes_requested)
            if (
                as_class is not None
                and (as_class := ClassMatcher(taken).match(as_class)) not in taken
            ):
                check_new_class(as_class, taken, RESERVED_LABELS)
            added = () if as_class is None or as_class in taken else (as_class,)
            for site in sites:
                state.answers.setdefault(site, {})[name] = as_class
            _request(coordinator, round=as_class is not None, classes=added)
            coordinator.sync_sites(filter(self._fleet.is_online, sites))
        log.info("%s answered the proposal %r: %s", by, name, as_class or "declined")
        self._endpoint.wake()
        return as_class

    def offer(self, manifest: Manifest, weights: bytes, by: str, sums: bytes | None = None) -> None:
        """Have a model judged between rounds, in place of any offer that still waits."""
        if hashlib.sha256(weights).hexdigest() != manifest.hashes[WEIGHTS]:
            raise FederationError("the weights do not match the manifest's hash")
        if (sums and hashlib.sha256(sums).hexdigest()) != manifest.hashes.get(SUMS):
            raise FederationError("the classifier's sums do not match the manifest's hash")
        if len(manifest.names) > MAX_CLASSES or max(map(len, manifest.names)) > MAX_WORD:
            raise FederationError(
                f"a fleet's model has at most {MAX_CLASSES} classes, of {MAX_WORD} letters each"
            )
        with self._changing() as coordinator:
            architecture_named(manifest.architecture)
            if manifest.id == coordinator.registry.release.message.model.id:
                raise FederationError(f"model {manifest.id} is already the fleet's")
            put = coordinator.registry.store.put
            coordinator.registry.state.offer = Offer(
                manifest=manifest, weights=put(weights), sums=put(sums) if sums else None, by=by
            )
            coordinator.save()
        self._endpoint.wake()

    def approve(self, model_id: str, by: str) -> int:
        """Release the candidate that is waiting, and return the release's number."""
        with self._changing() as coordinator:
            decisions.approve(coordinator, model_id, by)
            return coordinator.registry.release.message.sequence

    def reject(self, model_id: str, by: str) -> None:
        """Drop the candidate that is waiting. If a detector, training starts from the release."""
        with self._changing() as coordinator:
            decisions.reject(coordinator, model_id, by)

    def roll_back(self, sequence: int | None, by: str, newest: int | None = None) -> int:
        """Release an earlier model again, by default the one before, and return the new number.

        With `newest`, it is refused unless that is still the newest release.
        """
        with self._changing() as coordinator:
            if newest not in (None, now := coordinator.registry.release.message.sequence):
                raise FederationError(f"the newest release is now {now}, not {newest}; look again")
            decisions.roll_back(coordinator, sequence, by)
            return coordinator.registry.release.message.sequence


def _request(coordinator: Coordinator, round: bool = False, classes: tuple[str, ...] = ()) -> None:
    coordinator.registry.state.round_requested |= round
    coordinator.naming.requested |= round
    coordinator.registry.state.classes_requested += classes
    coordinator.save()
