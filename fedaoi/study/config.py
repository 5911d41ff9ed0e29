"""The study file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from boards.partition import Scheme
from federation.errors import FederationError
from federation.strategies import Strategy, make_strategy
from models.networks.architectures import ARCHITECTURES, DEFAULT, OFFERED
from service.config import ConfigPath, Section

Arm = Literal["local", "federated", "centralized"]
ARMS: tuple[Arm, ...] = ("local", "federated", "centralized")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_listed)
Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))


def _architecture(name: str) -> str:
    if name.strip().lower() not in ARCHITECTURES:
        raise ValueError(f"{name} is not one of {OFFERED}")
    return name.strip().lower()


class DataConfig(Section):
    root: ConfigPath | None = None
    """Where this table's other paths start, if not at the study file."""
    path: str = Field(min_length=1)
    train: str | None = None
    test: str | None = None
    """Each is a file that lists images, or the name of one of the set's own splits."""
    test_path: str | None = None
    test_share: float = Field(default=0.2, gt=0, lt=1)
    """Drawn from the training boards when no test set is named, and the set has none."""
    with_golden: bool = False
    unlabelled_are_clean: bool = False
    class_map: dict[str, str] = Field(default_factory=dict)


class ModelConfig(Section):
    architectures: Annotated[
        tuple[Annotated[str, AfterValidator(_architecture)], ...], OneOrMore, Distinct
    ] = Field(default=(DEFAULT,), min_length=1)
    start: Literal["starter", "scratch"] = "starter"
    """Only the default architecture has a starter model; the others start from scratch."""
    folder: ConfigPath | None = None
    """A model folder to start from instead."""
    scale: float | None = Field(default=None, ge=0.01, le=100)

    @model_validator(mode="after")
    def _has_one_start(self) -> "ModelConfig":
        if self.folder and self.model_fields_set & {"start", "architectures"}:
            raise ValueError("folder settles the start and the architecture; leave those out")
        return self


class PartitionConfig(Section, Scheme):
    pass


class TrainingConfig(Section):
    steps: int = Field(default=3000, ge=1, le=10_000_000)
    """For each arm, over all of its sites and rounds."""
    rounds: int = Field(default=15, ge=1, le=10_000)
    local_steps: Literal["share", "all"] = "share"
    """Whether a site on its own takes its share of the steps, or all of them."""
    site_steps: Literal["equal", "by_size"] = "equal"
    curve_points: int = Field(default=4, ge=1, le=100)


class Method(Section):
    """A strategy, and what the sites do besides."""

    name: str = "fedavg"
    label: str = Field(default="", max_length=60)
    options: dict[str, Any] = Field(default_factory=dict)
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    final_rate: float = Field(default=1.0, gt=0, le=1)
    """The last round's learning rate, as a share of the first's."""
    # Left out of the repr, which names a run's folder: the run's own steps tell them apart.
    steps_per_site: Literal["share", "all"] = Field(default="share", repr=False)
    """Whether the sites share the pooled run's steps, or take that many each."""
    synthetic_boards: int = Field(default=0, ge=0, le=1000)
    mask_absent_classes: bool = False
    freeze_statistics_from: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _names_a_strategy(self) -> "Method":
        try:
            self.strategy()
        except FederationError as error:
            raise ValueError(str(error)) from None
        return self

    def strategy(self) -> Strategy:
        if "name" in self.options:
            raise FederationError("name goes beside options, not among them")
        return make_strategy(self.name, **self.options)

    @property
    def title(self) -> str:
        return self.label or self.strategy().name


def _methods(value: Any) -> Any:
    return [{"name": one} if isinstance(one, str) else one for one in _listed(value)]


class ArrivalConfig(Section):
    """Boards that are held back at first, and reach one site in mid-run."""

    round: int = Field(ge=2)
    """The first round that trains on them."""
    site: int = Field(default=1, ge=1)
    """One more than the number of sites makes it a new site."""
    classes: Annotated[tuple[str, ...], OneOrMore] = ()
    designs: Annotated[tuple[str, ...], OneOrMore] = ()
    boards: Annotated[tuple[Annotated[int, Field(ge=1)], ...], OneOrMore, Distinct] = Field(
        default=(5, 10, 20, 40), min_length=1
    )
    """Each number of labelled boards is one run."""
    enough: float = Field(default=0.9, gt=0, le=1)
    """The newcomer is learnt once it has this share of the earlier boards' mAP50."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "ArrivalConfig":
        if bool(self.classes) == bool(self.designs):
            raise ValueError("give either classes or designs")
        return self


class StudyConfig(Section):
    title: str = "What federating gains"
    seeds: int = Field(default=1, ge=1, le=100)
    arms: Annotated[tuple[Arm, ...], OneOrMore, Distinct] = Field(default=ARMS, min_length=1)
    strategies: Annotated[tuple[Method, ...], BeforeValidator(_methods)] = Field(
        default=(Method(),), min_length=1
    )
    data: DataConfig
    model: ModelConfig = ModelConfig()
    partition: PartitionConfig = PartitionConfig()
    training: TrainingConfig = TrainingConfig()
    arrival: ArrivalConfig | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> "StudyConfig":
        titles = [method.title for method in self.strategies]
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise ValueError(f"two strategies are called {twice[0]}; give one a label")
        sites, training = self.partition.sites, self.training
        if arrival := self.arrival:
            if arrival.round > training.rounds:
                raise ValueError(f"arrival.round is past the last round, {training.rounds}")
            if arrival.site > sites + 1:
                raise ValueError(f"arrival.site is at most {sites + 1}, which is a new site")
            sites = max(sites, arrival.site)
        if training.steps < sites * training.rounds:
            raise ValueError(
                f"{training.steps} steps are too few for {sites} sites in {training.rounds} rounds"
            )
        return self


def data_folder(data: DataConfig, study_file: Path, override: Path | None) -> Path:
    """The data's folder. `override` replaces the root only where the study states one."""
    if data.root is None:
        return study_file.absolute().parent
    return (override or data.root).absolute()
