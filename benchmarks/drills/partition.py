"""The network is cut, with no word to either end, and healed: in each phase, at each end."""

import time

from benchmarks.drills.drill import Drill, records_of, say
from benchmarks.drills.kills import PHASES, move_on

_CUT_SECONDS = 5
_MOST_ROUNDS = 8
_CABLES = {"station": ("station", "plant"), "aggregator": ("aggregator",)}


def run(drill: Drill) -> None:
    left = [(end, phase) for end in _CABLES for phase in PHASES]
    with drill.staged(relayed=True) as (plant, _):
        while left and (place := plant.phase())[0] <= _MOST_ROUNDS:
            if end := next((end for end, phase in left if phase == place[1]), None):
                left.remove((end, place[1]))
                before = len(records_of(plant))
                for name in _CABLES[end]:
                    plant.cables[name].cut()
                time.sleep(_CUT_SECONDS)
                boards = len(records_of(plant)) - before
                for name in _CABLES[end]:
                    plant.cables[name].heal()
                say(f"round {place[0]}, {place[1]}: the {end} was cut off for {boards} boards")
                if not boards:
                    drill.fail("inspection stopped with the network")
            if plant.phase() == place:
                move_on(drill, plant, place)
        drill.fail(*(f"the {end} was never cut off in {phase}" for end, phase in left))
