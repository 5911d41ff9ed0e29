"""Both brokers go away in the middle of a round, for long enough to raise the alarm."""

from benchmarks.drills.drill import Drill, records_of, say


def run(drill: Drill) -> None:
    with drill.staged() as (plant, line):
        plant.open_round()
        drill.expect("the trainer started", plant.agent.children)
        plant.broker.kill()
        plant.plant_broker.stop()
        before = len(records_of(plant))
        drill.expect("the station raised its alarm", lambda: "broker" in plant.alarms())
        drill.expect(
            "the aggregator raised its alarm",
            lambda: "broker" in plant.aggregator.get("/api/status")["alarms"],
        )
        for daemon in (plant.agent, plant.aggregator):
            drill.stop(daemon, "without a broker")
            daemon.start()
        restarted = len(records_of(plant))
        drill.expect("inspection went on", lambda: len(records_of(plant)) > restarted + 5)
        say(f"{len(records_of(plant)) - before} boards were inspected during the outage")
        plant.broker.start()
        plant.plant_broker.start()
        line.wait_for_verdicts(1)
