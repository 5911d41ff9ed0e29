from agent.products.background_work import BackgroundWork
from models.errors import ModelError
from rig.mosquitto import wait_for


class Work(BackgroundWork):
    def __init__(self):
        super().__init__("Working", niceness=0)
        self.inputs, self.tried, self.steps, self.retry_seconds = "bad", [], 0, 600

    def _retry_seconds(self, error):
        return self.retry_seconds

    def _step(self):
        self.steps += 1
        self.wake()
        if self._failures.may_try("mk2", inputs := self.inputs) and "good" not in self.tried:
            with self._attempt("mk2", inputs):
                self.tried.append(inputs)
                if inputs != "good":
                    raise ModelError(inputs) if inputs == "bad" else KeyError(inputs)


def test_failed_work_is_tried_again_when_its_inputs_change_or_its_time_has_come():
    work = Work()
    work.start()
    try:
        wait_for(lambda: work.steps > 5)
        assert (work.tried, work._failures.problem_with("mk2", "bad")) == (["bad"], "bad")
        work.retry_seconds, work.inputs = 0, "unforeseen"
        wait_for(lambda: work.tried.count("unforeseen") > 1)
        assert "unforeseen" in work._failures.problem("mk2")
        assert not work._failures.problem_with("mk2", "bad")
        work.inputs = "good"
        wait_for(lambda: not work._failures.subjects)
    finally:
        work.stop()
