"""From a study file to its runs. A run holds all that its process needs."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

from boards.partition.quotas import apportion
from fedaoi.study.config import Arm, Method, StudyConfig, TrainingConfig
from fedaoi.study.datasets import BoardSet, Newcomer, SiteSplit, StudyData
from fedaoi.study.fingerprints import fingerprint_boards
from models.folder import ModelFolder
from models.framing import TWO_PASS, Framing
from models.networks.architectures import DEFAULT, architecture_named
from models.training.sizing import DefectSizes, choose_framing, choose_scale


@dataclass(frozen=True)
class Start:
    architecture: str
    folder: Path | None = None
    """None means random weights."""
    model_id: str = ""
    framing: Framing | None = None
    """None means the one that suits the labels."""
    scale: float | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """One arm of a study at one seed, with all that training and scoring it needs."""

    arm: Arm
    seed: int
    start: Start
    classes: tuple[str, ...]
    scale: float
    sites: dict[str, BoardSet]
    test: BoardSet
    steps: int
    training: TrainingConfig
    framing: Framing = TWO_PASS
    newcomer: Newcomer | None = None
    method: Method | None = None
    baseline: "Run | None" = None
    """The run without the newcomer. This one takes over its rounds before the arrival."""

    @property
    def site(self) -> str | None:
        return next(iter(self.sites)) if self.arm == "local" else None

    @property
    def new_boards(self) -> int | None:
        return len(self.newcomer.boards) if self.method and self.newcomer else None

    @property
    def title(self) -> str:
        parts = [self.arm, self.method.title if self.method else self.site]
        if self.start.architecture != DEFAULT:
            parts.append(self.start.architecture)
        if self.new_boards is not None:
            parts.append(f"{self.new_boards} new boards")
        return ", ".join(filter(None, [*parts, f"seed {self.seed}"]))

    @property
    def round_steps(self) -> list[int]:
        return apportion(self.steps, np.ones(self.training.rounds)).tolist()

    @property
    def inherited_steps(self) -> int:
        if self.baseline is None or self.newcomer is None:
            return 0
        return sum(self.round_steps[: self.newcomer.round - 1])

    @cached_property
    def name(self) -> str:
        """The run's folder name, which differs for other boards, settings or software."""
        facts: list[object] = [self.seed, self.start.model_id, self.classes, self.scale, self.steps]
        facts += [self.training.curve_points, *map(fingerprint_boards, self.sites.values())]
        facts.append(fingerprint_boards(self.test))
        if self.framing != TWO_PASS:
            facts.append(self.framing)
        if self.method:
            facts += [self.method, self.method.strategy(), self.training.rounds]
            facts.append(self.training.site_steps)
        if new := self.newcomer:
            facts += [new.round, new.site, new.classes, new.designs, fingerprint_boards(new.boards)]
        digest = hashlib.sha256(repr([version("fedaoi"), self.title, *facts]).encode()).hexdigest()
        return f"{re.sub('[^a-z0-9]+', '-', self.title.lower())}-{digest[:10]}"


def starts_of(config: StudyConfig) -> list[Start]:
    def opened(path: Path) -> Start:
        manifest = ModelFolder.open(path).manifest
        scale = None if manifest.framing.is_two_pass else manifest.scale
        return Start(manifest.architecture, path.absolute(), manifest.id, manifest.framing, scale)

    model = config.model
    if model.folder:
        return [opened(model.folder)]
    starters = {name: architecture_named(name).starter for name in model.architectures}
    return [
        opened(starter) if starter and model.start == "starter" else Start(name)
        for name, starter in starters.items()
    ]


def allocate_steps(
    steps: int, sites: dict[str, BoardSet], training: TrainingConfig
) -> dict[str, int]:
    """Divide exactly `steps` among the sites, with at least one for each."""
    weights = [len(boards) if training.site_steps == "by_size" else 1 for boards in sites.values()]
    return dict(zip(sites, (1 + apportion(steps - len(sites), weights)).tolist(), strict=True))


def plan_runs(config: StudyConfig, data: StudyData, splits: Sequence[SiteSplit]) -> list[Run]:
    sizes = DefectSizes.of(np.vstack([sample.boxes.sizes_wh for sample in data.train]))
    given_scale, training = config.model.scale, config.training
    runs: list[Run] = []
    for seed, split in enumerate(splits):
        for start in starts_of(config):
            framing = start.framing or choose_framing(architecture_named(start.architecture), sizes)
            pooled = Run(
                arm="centralized",
                seed=seed,
                start=start,
                classes=data.classes,
                scale=given_scale or start.scale or choose_scale(framing, sizes, data.train),
                framing=framing.at_fixed_scale() if given_scale else framing,
                sites={"all": split.pooled},
                test=split.test,
                steps=training.steps,
                training=training,
                newcomer=split.newcomer,
            )
            every = [*_federated(pooled, split, config), pooled, *_local(pooled, split)]
            runs += [run for run in every if run.arm in config.arms]
    return runs


def _local(pooled: Run, split: SiteSplit) -> Iterator[Run]:
    shares = allocate_steps(pooled.steps, split.final_sites, pooled.training)
    for name, boards in split.final_sites.items():
        steps = pooled.steps if pooled.training.local_steps == "all" else shares[name]
        yield replace(pooled, arm="local", sites={name: boards}, steps=steps)


def _federated(pooled: Run, split: SiteSplit, config: StudyConfig) -> Iterator[Run]:
    for method in config.strategies:
        steps = pooled.steps * (len(split.sites) if method.steps_per_site == "all" else 1)
        run = replace(pooled, arm="federated", sites=split.sites, method=method, steps=steps)
        if not (split.newcomer and config.arrival):
            yield run
            continue
        yield (baseline := replace(run, newcomer=replace(split.newcomer, boards=())))
        for count in sorted(config.arrival.boards):
            newcomer = replace(split.newcomer, boards=split.newcomer.boards[:count])
            yield replace(run, newcomer=newcomer, baseline=baseline)
