"""A study's boards: read, kept apart for testing, and partitioned among sites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from boards.class_names import ClassMatcher
from boards.dataset import read_dataset
from boards.errors import DataError
from boards.formats.entries import Purpose
from boards.partition import partition
from boards.partition.camera import Camera
from boards.partition.partitioners import site_name
from boards.samples import Dataset, Sample
from fedaoi.study.config import ArrivalConfig, DataConfig, StudyConfig
from fedaoi.study.fingerprints import fingerprint_of
from models.training.reserved import without_reserved

BoardSet = tuple[Sample, ...]


@dataclass(frozen=True, eq=False)
class StudyData:
    train: BoardSet
    test: BoardSet
    classes: tuple[str, ...]
    problems: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Newcomer:
    round: int
    site: str
    classes: tuple[str, ...]
    designs: tuple[str, ...]
    boards: BoardSet = ()

    def includes(self, sample: Sample) -> bool:
        return sample.group in self.designs or not set(self.classes).isdisjoint(sample.boxes.labels)


@dataclass(frozen=True, eq=False)
class SiteSplit:
    """One seed's boards."""

    sites: dict[str, BoardSet]
    test: BoardSet
    newcomer: Newcomer | None
    pooled: BoardSet
    """All that the sites have in the end, with shared boards counted once."""

    @property
    def final_sites(self) -> dict[str, BoardSet]:
        return joined(self.sites, self.newcomer)


def joined(sites: dict[str, BoardSet], newcomer: Newcomer | None) -> dict[str, BoardSet]:
    if newcomer is None or not newcomer.boards:
        return sites
    return sites | {newcomer.site: sites.get(newcomer.site, ()) + newcomer.boards}


def read_study_data(data: DataConfig, folder: Path, known_classes: Sequence[str]) -> StudyData:
    """Read a study's training and test boards. Relative paths start at `folder`."""

    def at(text: str) -> Path:
        return folder / Path(text.strip().replace("\\", "/")).expanduser()

    def read(path: str, split: str | None, purpose: Purpose) -> Dataset:
        is_name = split and re.fullmatch(r"\w+", split) and not at(split).is_file()
        dataset = read_dataset(
            at(path),
            split=(Path(split) if is_name else at(split)) if split else None,
            purpose=purpose,
            with_golden=data.with_golden,
            class_map=data.class_map,
            known_classes=known_classes,
            unlabelled_are_clean=data.unlabelled_are_clean,
        )
        return without_reserved(dataset, known_classes)

    found = read(data.path, data.train, Purpose.TRAINING)
    train, problems = found.samples, list(found.problems)
    draw_asked = data.train or "test_share" in data.model_fields_set
    if data.test or data.test_path or (found.other_splits and not draw_asked):
        tested = read(data.test_path or data.path, data.test, Purpose.SCORING)
        test = tested.samples
        problems += tested.problems
    else:
        # One draw for all seeds, so that every run meets the same test.
        order = np.random.default_rng(0).permutation(len(train))
        test = tuple(train[i] for i in sorted(order[: max(1, round(len(train) * data.test_share))]))
    # By content, since a copy of a test board under another name would flatter every arm.
    held = {fingerprint_of(sample.image) for sample in test}
    kept = tuple(sample for sample in train if fingerprint_of(sample.image) not in held)
    if data.train and (data.test or data.test_path) and len(kept) < len(train):
        problems.append(f"{len(train) - len(kept):,} training boards are test boards: left out")
    for boards, purpose in ((kept, "train on"), (test, "test on")):
        if not any(sample.boxes for sample in boards):
            raise DataError(f"{at(data.path)}: no labelled defect is left to {purpose}")
    labels = {label for sample in kept + test for label in sample.boxes.labels}
    return StudyData(kept, test, tuple(sorted(labels)), tuple(dict.fromkeys(problems)))


def partition_data(data: StudyData, config: StudyConfig, seed: int, scratch: Path) -> SiteSplit:
    """Deal the boards to the sites. A partition by camera writes its pictures to `scratch`."""
    train, test, newcomer = data.train, data.test, None
    if config.arrival:
        train, newcomer = _hold_back(data, config.arrival, seed)
    scheme = config.partition
    assignment = partition(train, scheme, seed)
    sites = {site_name(n): tuple(train[i] for i in site) for n, site in enumerate(assignment.sites)}
    if scheme.kind == "camera":
        count = max(scheme.sites, config.arrival.site if config.arrival else 0)
        cameras = {site_name(n): Camera.of_site(n, seed, scheme.strength) for n in range(count)}

        def retaken(name: str, boards: BoardSet) -> BoardSet:
            return tuple(cameras[name].retake(sample, scratch) for sample in boards)

        sites = {name: retaken(name, boards) for name, boards in sites.items()}
        test = sum((retaken(name, test[n::count]) for n, name in enumerate(cameras)), ())
        if newcomer:
            newcomer = replace(newcomer, boards=retaken(newcomer.site, newcomer.boards))
    every = {sample for boards in joined(sites, newcomer).values() for sample in boards}
    pooled = sorted(every, key=lambda sample: fingerprint_of(sample.image))
    return SiteSplit(sites, test, newcomer, tuple(pooled))


def _hold_back(data: StudyData, arrival: ArrivalConfig, seed: int) -> tuple[BoardSet, Newcomer]:
    classes = tuple(map(ClassMatcher(data.classes).match, arrival.classes))
    designs = sorted({sample.group for sample in data.train} - {""})
    for noun, asked, there in (
        ("class", classes, data.classes),
        ("design", arrival.designs, designs),
    ):
        if unknown := [name for name in asked if name not in there]:
            others = ", ".join(there) or "none"
            raise DataError(f"arrival: the data has no {noun} {unknown[0]}; it has {others}")
    newcomer = Newcomer(arrival.round, site_name(arrival.site - 1), classes, arrival.designs)
    late = [sample for sample in data.train if newcomer.includes(sample)]
    if len(late) < max(arrival.boards):
        raise DataError(
            f"arrival: {max(arrival.boards)} boards are asked for, and there are {len(late)}"
        )
    if {newcomer.includes(sample) for sample in data.test if sample.boxes} != {True, False}:
        raise DataError("arrival: the test set needs boards of the newcomer, and others too")
    earlier = [sample for sample in data.train if not newcomer.includes(sample)]
    if classes:
        # As at a station, boards labelled before a class was added say nothing about it.
        annotated_classes = frozenset(data.classes) - set(classes)
        earlier = [replace(sample, annotated_classes=annotated_classes) for sample in earlier]
    order = np.random.default_rng([seed, 1]).permutation(len(late))[: max(arrival.boards)]
    return tuple(earlier), replace(newcomer, boards=tuple(late[i] for i in order))
