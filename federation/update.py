"""What a site is asked to do in a round, and what it gives back."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from federation.errors import FederationError
from federation.tensors import Tensors

Optimizer = Literal["adamw", "muon", "sgd"]


class LocalPlan(BaseModel):
    """How a site trains in one round."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    steps: int = Field(ge=1, le=1_000_000)
    learning_rate: float | None = Field(default=None, gt=0)
    """None leaves it to the model's own training code."""
    optimizer: Optimizer = "muon"
    momentum: float = Field(default=0.0, ge=0, lt=1)
    """SGD's, from an empty buffer each round."""
    proximal: float = Field(default=0.0, ge=0)
    """FedProx's mu."""
    controls: bool = False
    """Whether to send SCAFFOLD's control with the update."""


@dataclass(frozen=True, eq=False)
class Update:
    """One site's result of a round, after `steps` steps on `samples` boards."""

    site: str
    samples: int
    steps: int
    delta: Tensors
    """The site's weights less the global model's: float32, in the layout's shapes."""
    control: Tensors = field(default_factory=dict)
    """SCAFFOLD's control variate, in the shapes of the trainable tensors."""


class UpdateRefused(FederationError):
    """An update that must not be averaged."""

    def __init__(self, site: str, cause: str) -> None:
        super().__init__(f"{site}: {cause}")
