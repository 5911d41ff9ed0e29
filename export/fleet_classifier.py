"""Moves a fleet's classifier from model to model, with the list of what it was pooled from."""

from collections.abc import Iterable
from pathlib import Path

from export.classifier import backbone_graph, with_classifier
from models.classifier import Sums
from models.classifier.storage import read_sums
from models.folder import SUMS, Manifest, ModelFolder

_CONTRIBUTIONS = "contributions"


def contributions_in(manifest: Manifest) -> list[str]:
    """The ids of the sites' contributions to a model's sums. Only a site knows its own."""
    return list(manifest.metrics.get(_CONTRIBUTIONS, ()))


def is_same_classifier(one: Manifest, other: Manifest) -> bool:
    """Whether two models have the same sums, from the same contributions, or both have none."""
    same_sums = one.hashes.get(SUMS) == other.hashes.get(SUMS)
    return same_sums and contributions_in(one) == contributions_in(other)


def with_pooled_sums(
    model: ModelFolder, sums: Sums, contributions: Iterable[str], out: Path, backbone: bytes | None
) -> ModelFolder:
    """Write `model` to `out` with the classifier of `sums`, which hold these `contributions`."""
    metrics = {key: one for key, one in model.manifest.metrics.items() if key != _CONTRIBUTIONS}
    if listed := sorted(contributions):
        metrics[_CONTRIBUTIONS] = listed
    return with_classifier(model, sums, out, backbone).updated(metrics=metrics)


def with_classifier_of(model: ModelFolder, source: ModelFolder, out: Path) -> ModelFolder:
    """Write `model` to `out` with the classifier that `source` has, or with none if it has none."""
    backbone = backbone_graph(source) if source.manifest.examples else None
    contributions = contributions_in(source.manifest)
    return with_pooled_sums(model, read_sums(source), contributions, out, backbone)
