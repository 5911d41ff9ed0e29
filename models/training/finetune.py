"""One site's share of a round."""

from collections.abc import Sequence
from dataclasses import dataclass

from boards.samples import Sample
from models.folder import Weights
from models.framing import TWO_PASS, Framing
from models.networks.architectures import architecture_named
from models.training.loop import Hook, OnStep, rate_at
from models.training.optimizers import OptimizerName
from models.training.trainer import Trainer, use_threads

ROUND_RATE = 0.003
_GENTLE_ROUND_RATE = 0.001


def round_rate(architecture: str) -> float:
    """A round's usual peak. Without drawn boards to rehearse, a network forgets at the full one."""
    return ROUND_RATE if architecture_named(architecture).takes_golden else _GENTLE_ROUND_RATE


@dataclass(frozen=True)
class FineTunePlan:
    """How a site trains in one round."""

    steps: int
    learning_rate: float = ROUND_RATE
    optimizer: OptimizerName = "muon"
    momentum: float = 0.9
    """For SGD."""
    seed: int = 0
    threads: int = 1
    hold_absent_classes: bool = True
    """Whether classes that the site has no label of are kept from being forgotten."""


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
    plan: FineTunePlan,
    *,
    scale: float,
    framing: Framing = TWO_PASS,
    hook: Hook | None = None,
    optimizer_state: Weights | None = None,
    on_step: OnStep | None = None,
) -> FineTuned:
    """Train for one round. As a service has no last round, the rate rises and falls in each."""
    use_threads(plan.threads)
    trainer = Trainer(
        weights,
        architecture,
        classes,
        samples,
        scale=scale,
        framing=framing,
        seed=plan.seed,
        planned_steps=plan.steps,
        hold_absent_classes=plan.hold_absent_classes,
        optimizer=plan.optimizer,
        momentum=plan.momentum,
        optimizer_state=optimizer_state,
    )
    rates = [rate_at(step / plan.steps, plan.learning_rate, 0.1) for step in range(plan.steps)]
    losses = trainer.run(rates, hook, on_step)
    recent = losses[len(losses) // 2 :]
    loss = sum(recent) / max(len(recent), 1)
    return FineTuned(trainer.weights, trainer.optimizer_state, len(losses), loss)
