"""One site's share of a round."""

from collections.abc import Sequence
from dataclasses import dataclass

from boards.samples import Sample
from models.folder import Weights
from models.training.loop import Hook, OnStep, rate_at
from models.training.optimizers import OptimizerName
from models.training.trainer import Trainer, use_threads

ROUND_RATE = 0.003


@dataclass(frozen=True)
class Plan:
    """How a site trains in one round."""

    steps: int
    learning_rate: float = ROUND_RATE
    optimizer: OptimizerName = "muon"
    momentum: float = 0.9
    """For SGD."""
    seed: int = 0
    threads: int = 1


@dataclass(frozen=True, eq=False)
class FineTuned:
    """The result of local training. `loss` is the mean over the second half of the steps."""

    weights: Weights
    optimizer_state: Weights
    steps: int
    loss: float


def fine_tune(
    weights: Weights,
    architecture: str,
    classes: Sequence[str],
    samples: Sequence[Sample],
    plan: Plan,
    *,
    scale: float,
    hook: Hook | None = None,
    optimizer_state: Weights | None = None,
    on_step: OnStep | None = None,
) -> FineTuned:
    """A service has no last round, so the learning rate rises and falls within each one."""
    use_threads(plan.threads)
    trainer = Trainer(
        weights,
        architecture,
        classes,
        samples,
        scale=scale,
        seed=plan.seed,
        planned_steps=plan.steps,
        optimizer=plan.optimizer,
        momentum=plan.momentum,
        optimizer_state=optimizer_state,
    )
    rates = [rate_at(step / plan.steps, plan.learning_rate, 0.1) for step in range(plan.steps)]
    losses = trainer.run(rates, hook, on_step)
    recent = losses[len(losses) // 2 :]
    loss = sum(recent) / max(len(recent), 1)
    return FineTuned(trainer.weights, trainer.optimizer_state, len(losses), loss)
