"""Labelled boards with their products' recipes, so that learning sees what the line sees."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from agent.products.recipes import StoredRecipe
from boards.samples import Sample
from models.evaluation.samples import inspect_samples
from models.folder import ModelFolder
from models.inspector import Inspection, Inspector


@dataclass(frozen=True)
class LineBoards:
    """Samples whose `golden` is their product's present reference or golden board."""

    samples: list[Sample]
    recipes: Mapping[str, StoredRecipe]

    @classmethod
    def of(cls, samples: Iterable[Sample], recipes: Mapping[str, StoredRecipe]) -> "LineBoards":
        """A board of no product, or one whose product has lost its golden board, keeps its own."""

        def as_today(sample: Sample) -> Sample:
            recipe = recipes.get(sample.group)
            if recipe is None or (sample.golden and not recipe.basis):
                return replace(sample, group="")
            scale = recipe.product.scale or (None if recipe.basis else sample.scale)
            return replace(sample, golden=recipe.basis, scale=scale)

        return cls(list(map(as_today, samples)), recipes)

    def inspected(self, model: ModelFolder, threads: int) -> Iterator[tuple[Sample, Inspection]]:
        """Inspect each board as the line would with this model, one product at a time."""
        inspector = Inspector(model, threads)
        in_order = sorted(self.samples, key=lambda sample: sample.group)
        for name, samples in groupby(in_order, lambda sample: sample.group):
            recipe = self.recipes[name].open(threads, model) if name else None
            yield from inspect_samples(inspector, samples, recipe=recipe)
