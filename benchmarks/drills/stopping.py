"""SIGTERM in the middle of work that would take longer than a service may take to stop."""

from benchmarks.drills.drill import Drill
from rig.plant import ROUNDS


def run(drill: Drill) -> None:
    with drill.staged(fleet={"rounds": ROUNDS | {"steps": 400}}) as (plant, _):
        plant.open_round()
        drill.expect("the trainer took steps", plant.is_taking_steps, 300)
        drill.stop(plant.agent, "in mid-training")
        drill.stop(plant.aggregator, "in mid-round")
        plant.agent.settings["learning"]["max_steps"] = ROUNDS["steps"]
        plant.agent.start()
        plant.aggregator.start()
        drill.expect("the export started", plant.aggregator.children)
        drill.stop(plant.aggregator, "in mid-export")
        plant.aggregator.start()
