"""Usage: python -m benchmarks.naming transistor|painted|escapes

Faults are named from the product's own calls, by the code that inspects on the line.
"""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from benchmarks.reference.trials import Trial
from benchmarks.support.commands import public_data
from boards.boxes import Boxes, intersections
from boards.disturbance import disturb
from boards.errors import DataError
from boards.images import Image, decode_image, encode_image, read_image, size_of
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import KINDS, paint_fault
from export.classifier import backbone_graph
from models.blas import one_blas_thread
from models.classifier import Classifier, Examples, FeatureExtractor, Sums
from models.classifier.classifier import Head
from models.examples import examples_on
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.inspector import Inspection, Inspector, Recipe
from models.reference import fetch_backbone

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_GOOD_BOARDS = 16
_DRAWN = ("green", "red", "blue")
_REAL = {
    "conveyor": "conveyor/line",
    "power-supply": "power-supply/*/good",
    "transistor": "transistor/train/good",
}
_PRODUCTS = (*_DRAWN, *_REAL)
_MOST_GOOD = 100


@dataclass(eq=False)
class Product:
    """A taught product, and good frames that it was not taught from."""

    recipe: Recipe
    frames: Sequence[Image]

    @classmethod
    def named(cls, name: str, seed: int) -> "Product":
        if name in _DRAWN:
            design, look = Design.random(seed + len(name), (640, 512)), Look.random(seed, name)
            boards = (render(design, look, one)[0] for one in range(_GOOD_BOARDS + 40))
            frames = [disturb(board, Boxes.of(), one)[0] for one, board in enumerate(boards)]
            return cls(Trial.of_images(frames[:_GOOD_BOARDS]).recipe, frames[_GOOD_BOARDS:])
        paths = sorted(public_data().glob(f"{_REAL[name]}/*"))
        random.Random(seed).shuffle(paths)
        others = [read_image(path) for path in paths[_GOOD_BOARDS:][:_MOST_GOOD]]
        return cls(Trial(paths[:_GOOD_BOARDS]).recipe, others)

    def painted(self, kind: str, seeds: range) -> Iterator[tuple[Image, Boxes]]:
        """A frame for each seed, unless it has no place for the kind."""
        for seed in seeds:
            frame, board = self._boards[seed % len(self._boards)]
            with suppress(DataError):
                image, fault = paint_fault(frame, kind, 6 * seed + KINDS.index(kind), board)
                yield decode_image(encode_image(image, quality=95), kind), fault

    def examples(self, kind: str, count: int, seed: int) -> Examples:
        """As a technician would name them: only faults that the line has caught."""
        found: list[Examples] = []
        for image, fault in self.painted(kind, range(seed, seed + 10 * count)):
            if len(found) == count:
                break
            if _call_on(fault, _inspector().inspect(image, self.recipe)):
                found.append(_examples(Frame.of_array(image), fault, self.recipe))
        return Examples.join(found)

    @cached_property
    def _boards(self) -> list[tuple[Image, Any]]:
        boards = []
        for frame in self.frames[:40]:
            with suppress(DataError):
                board = self.recipe.locate(Frame.of_array(frame), 1)
                assert board
                mask = board.template.board_in_frame(
                    board.pose, size_of(board.frame.at(board.scale))
                )
                boards.append((frame, cv2.resize(mask, size_of(frame))))
        return boards


@app.command()
def transistor(
    examples: Annotated[list[int], typer.Option()] = [1, 3, 5, 8],  # noqa: B006
    references: int = 3,
    draws: int = 20,
) -> None:
    """Real faults. Each picture's strongest call takes its folder's name, as in `fedaoi train`."""
    pictures = sorted(public_data().glob("transistor/test/*/*"))
    faulty = [path for path in pictures if path.parent.name != "good"]
    called = [_strongest_calls(faulty, Product.named("transistor", i)) for i in range(references)]
    for count in examples:
        known: Counter[str] = Counter()
        held_out: Counter[str] = Counter()
        for seed, pool in enumerate(called * draws):
            labels, order = (
                np.array(pool.labels),
                np.random.default_rng(seed).permutation(len(pool)),
            )
            kinds = sorted(set(pool.labels))
            learnt = np.isin(
                range(len(pool)), [order[labels[order] == one][:count] for one in kinds]
            )
            known += _tally(pool[learnt], pool[~learnt])
            for kind in kinds:
                held_out += _tally(pool[learnt & (labels != kind)], pool[labels == kind])
        caught = float(np.mean([len(pool) / len(faulty) for pool in called]))
        figures = {"examples": count, "caught": round(caught, 3), **_shares(known)}
        _print(figures | {"held_out_named_wrongly": _shares(held_out)["wrong"]})


@app.command()
def painted(seed: int = 0, examples: int = 30, faults: int = 15) -> None:
    """Painted faults that were named on one product, or each on another, and met on the rest."""
    products = {name: Product.named(name, seed) for name in _PRODUCTS}

    @cache
    def learnt(name: str, kind: str) -> Sums:
        return Sums.of(products[name].examples(kind, examples, 10_000))

    for number, (name, product) in enumerate(products.items()):
        others = [one for one in _PRODUCTS if one != name]
        boards = {kind: list(product.painted(kind, range(faults))) for kind in KINDS}
        apart = [learnt(others[(number + i) % 5], kind) for i, kind in enumerate(KINDS)]
        figures = {"each_on_another": _shares(_named(product, apart, boards))}
        if name != "green":
            green = {kind: learnt("green", kind) for kind in KINDS}
            figures["from_green"] = _shares(_named(product, green.values(), boards))
            unlearnt: Counter[str] = Counter()
            for kind in KINDS:
                rest = [sums for other, sums in green.items() if other != kind]
                unlearnt += _named(product, rest, {kind: boards[kind]})
            figures["kind_held_out"] = _shares(unlearnt)
        _print({"product": name, **figures})


@app.command()
def escapes(seed: int = 0, examples: int = 30, faults: int = 30) -> None:
    """Painted faults that escape on other products, without and with the green one's knowledge."""
    green = Product.named("green", seed)
    sums = Sums.of(Examples.join(green.examples(kind, examples, 10_000) for kind in KINDS))
    knowing = {"without": None, "with": Classifier.of(sums, _extractor())}
    for name in _PRODUCTS[1:]:
        product = Product.named(name, seed)
        boards = [board for kind in KINDS for board in product.painted(kind, range(faults))]
        figures: dict[str, Any] = {"product": name, "good": len(product.frames)}
        scores = {}
        for key, classifier in knowing.items():
            recipe = replace(product.recipe, classifier=classifier)
            good = [_inspector().inspect(frame, recipe) for frame in product.frames]
            faulty = [_inspector().inspect(image, recipe) for image, _ in boards]
            figures[key] = {
                "rejected": sum(one.verdict != "pass" for one in good),
                "escapes": sum(one.verdict == "pass" for one in faulty),
            }
            scores[key] = np.sort(_scores(good))[::-1], _scores(faulty)
        # The plain limit, moved to where it rejects as many good boards as the knowing one did.
        good_scores, faulty_scores = scores["without"]
        more = figures["with"]["rejected"] - figures["without"]["rejected"]
        limit = good_scores[figures["with"]["rejected"] - 1] if more else np.inf
        matched = min(int((faulty_scores < limit).sum()), figures["without"]["escapes"])
        _print(figures | {"faults": len(boards), "without_at_the_same_rejects": matched})


def _named(
    product: Product, learnt: Iterable[Sums], boards: Mapping[str, list[tuple[Image, Boxes]]]
) -> Counter[str]:
    """How the calls on each kind's painted boards are named."""
    classifier = Classifier.of(sum(learnt, Sums.of()), _extractor())
    recipe, tally = replace(product.recipe, classifier=classifier), Counter[str]()
    for kind, painted_boards in boards.items():
        for image, fault in painted_boards:
            if call := _call_on(fault, _inspector().inspect(image, recipe)):
                tally[_outcome(kind, call if call in KINDS else None)] += 1
    return tally


def _strongest_calls(pictures: Sequence[Path], product: Product) -> Examples:
    found = []
    for path in pictures:
        if calls := _inspector().inspect_file(path, product.recipe).defects:
            call = replace(calls[[int(calls.confidence.argmax())]], labels=(path.parent.name,))
            found.append(_examples(Frame.of_file(path), call, product.recipe))
    return Examples.join(found)


def _examples(frame: Frame, fault: Boxes, recipe: Recipe) -> Examples:
    return examples_on(frame, fault, recipe, _inspector().folder.manifest.scale_for, _extractor())


def _call_on(fault: Boxes, inspection: Inspection) -> str | None:
    """The label of the call that covers most of the fault."""
    shared = intersections(fault.xyxy, inspection.defects.xyxy)[0]
    return inspection.defects.labels[shared.argmax()] if shared.any() else None


def _scores(inspections: Sequence[Inspection]) -> Any:
    """A board that fails for another cause, or is an error, fails at every limit."""
    return np.array([one.anomaly_score if one.verdict == "pass" else 2 for one in inspections])


def _tally(learnt: Examples, met: Examples) -> Counter[str]:
    names = Head.of(Sums.of(learnt))(met.vectors[:, 0]).best()
    return Counter(map(_outcome, met.labels, names))


def _outcome(truth: str, name: str | None) -> str:
    return "unknown" if name is None else "right" if name == truth else "wrong"


def _shares(tally: Counter[str]) -> dict[str, Any]:
    shares = {key: round(tally[key] / tally.total(), 3) for key in ("right", "wrong", "unknown")}
    return shares | {"calls": tally.total()}


@cache
def _inspector() -> Inspector:
    return Inspector(ModelFolder.open(STARTER))


@cache
def _extractor() -> FeatureExtractor:
    return FeatureExtractor(backbone_graph(weights=fetch_backbone()))


def _print(figures: dict[str, Any]) -> None:
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    with one_blas_thread():
        app()
