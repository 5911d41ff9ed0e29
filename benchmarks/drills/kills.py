"""kill -9 at random, while a product changes and then in every phase of round after round."""

import math
import random
import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.drills.drill import PATIENCE_SECONDS, Drill, say
from benchmarks.drills.product_kills import ProductKills
from rig.plant import Plant

PHASES = ("idle", "training", "exporting", "judging", "releasing")
SERVICES = ("agent", "aggregator", "broker")
CHILD = "trainer"
"""Whichever child process is at work: it trains, exports, scores, or checks a release."""
_ROUNDS = 3
_LONGEST_PAUSE = 1.2
_STARTING_SHARE = 0.1
_PRODUCT_SHARE = 0.3


def run(drill: Drill, count: int = 100, seed: int = 0) -> None:
    rng, hits = random.Random(seed), Counter[tuple[str, str]]()
    on_products = round(count * _PRODUCT_SHARE)
    count -= on_products
    each_phase = math.ceil(count / (_ROUNDS * len(PHASES)))
    with drill.staged() as (plant, line):
        ProductKills(drill, plant, line, rng).run(on_products)
        while hits.total() < count:
            number, phase = place = plant.phase()
            victims = rng.sample(SERVICES * each_phase, each_phase)
            if phase != "idle" and (each_phase > 1 or rng.random() < 0.5):
                victims[rng.randrange(each_phase)] = CHILD
            done = []
            for victim in victims[: count - hits.total()]:
                if struck := _strike(plant, victim, place, rng):
                    hits[victim, struck] += 1
                    done.append(victim)
            say(f"round {number}, {phase}: killed {', '.join(done) or 'none'} ({hits.total()})")
            if hits.total() < count:
                move_on(drill, plant, place)
        for victim in (*SERVICES, CHILD):
            say(f"{victim}: " + ", ".join(f"{hits[victim, p]} {p}" for p in (*PHASES, "starting")))
        missed = {*SERVICES, CHILD, *PHASES} - {part for pair in hits for part in pair}
        if missed and each_phase > 2:
            drill.fail(f"no kill landed on {', '.join(sorted(missed))}")


def move_on(drill: Drill, plant: Plant, place: tuple[int, str]) -> None:
    """Wait until the round has left this phase. If it is idle, open the next."""
    if place[1] == "idle":
        plant.open_round()
    drill.expect(
        f"round {place[0]} left {place[1]}", lambda: plant.phase() != place, PATIENCE_SECONDS
    )


def _strike(plant: Plant, victim: str, place: tuple[int, str], rng: random.Random) -> str | None:
    """The phase in which the kill landed, or None if the round had gone on."""
    pause, early = rng.uniform(0, _LONGEST_PAUSE), rng.random() < _STARTING_SHARE
    if victim == CHILD:
        return _strike_child(plant, place, pause)
    daemon = {"agent": plant.agent, "aggregator": plant.aggregator}.get(victim)
    if daemon and early and not daemon.is_listening():
        phase = "starting"
    else:
        if daemon:
            daemon.get("/api/status")
        time.sleep(pause)
        if plant.phase() != place:
            return None
        phase = place[1]
    (daemon or plant.broker).kill()
    (daemon or plant.broker).start()
    return phase


def _strike_child(plant: Plant, place: tuple[int, str], pause: float) -> str | None:
    owner = plant.aggregator if place[1] == "exporting" else plant.agent
    deadline = time.monotonic() + 120
    while plant.phase() == place and time.monotonic() < deadline:
        # Most of a short training is spent importing, and the kill is meant for its steps.
        if place[1] != "training" or plant.is_taking_steps():
            for child in owner.children():
                time.sleep(pause / 4)
                with suppress(psutil.NoSuchProcess):
                    child.kill()
                    return place[1]
        time.sleep(0.1)
    return None
