"""`fedaoi data partition`."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boards.errors import DataError
from boards.formats.entries import Purpose
from fedaoi.commands.data_options import (
    AsJson,
    ClassMap,
    Data,
    Out,
    Split,
    UnlabelledAreClean,
    Written,
    printable,
    report_problems,
)

if TYPE_CHECKING:
    from boards.dataset import LabelledSet
    from boards.partition import Scheme

_KINDS = (
    "iid, overlap, classes, dominant, dirichlet, dirichlet-by-class, dirichlet-unequal, zipf, "
    "design, folder, subclass or camera."
)


def partition(
    data: Data,
    out: Out,
    kind: Annotated[str, typer.Option(help=_KINDS)] = "iid",
    sites: Annotated[int, typer.Option(help="How many sites.")] = 2,
    size: Annotated[int | None, typer.Option(help="Boards a site; the rest go unused.")] = None,
    shared: Annotated[int | None, typer.Option(help="overlap: boards that all sites have.")] = None,
    classes_per_site: Annotated[int | None, typer.Option(help="classes: 2 unless given.")] = None,
    share: Annotated[float | None, typer.Option(help="dominant: its share, up to 1.")] = None,
    alpha: Annotated[
        float | None, typer.Option(help="Lower is more skewed; 0.5 unless given.")
    ] = None,
    alphas: Annotated[
        str | None, typer.Option(metavar="A,B", help="dirichlet-unequal: one for each site.")
    ] = None,
    exponent: Annotated[float | None, typer.Option(help="zipf: 1 unless given.")] = None,
    superclass: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="subclass: repeat it for each.")
    ] = None,
    strength: Annotated[float | None, typer.Option(help="camera: up to 2; 1 unless given.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    to: Annotated[
        Written | None,
        typer.Option(case_sensitive=False, help="Also write each site's boards as a data set."),
    ] = None,
    split: Split = None,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    as_json: AsJson = False,
) -> None:
    """Deal a data set out to sites, and plot class against site."""
    from boards.class_names import ClassMatcher, parse_class_map
    from boards.dataset import read_labelled_set, require_images
    from boards.formats.writing.folder import require_new_folder
    from boards.partition import partitioners
    from boards.partition.bubbles import bubble_plot, class_table

    scheme = _scheme(
        kind=kind.strip().lower().replace("-", "_"),
        sites=sites,
        size=size,
        shared=shared,
        classes_per_site=classes_per_site,
        share=share,
        alpha=alpha,
        alphas=alphas and alphas.split(","),
        exponent=exponent,
        superclasses=superclass and _families(superclass),
        strength=strength,
    )
    require_new_folder(out)
    matcher = ClassMatcher(class_map=parse_class_map(class_map or ()))
    found = read_labelled_set(
        data,
        split=split,
        purpose=Purpose.SITE_DATA,
        matcher=matcher,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    print(found.summary, file=sys.stderr)
    report_problems([*found.losses, *found.notes])
    if scheme.kind == "camera":
        require_images(data, found)
        to = to or Written.YOLO
    dealt = partitioners.partition([item.sample for item in found.items], scheme, seed)
    parts = {
        partitioners.site_name(index): replace(found, items=tuple(found.items[i] for i in members))
        for index, members in enumerate(dealt.sites)
    }
    table = class_table({name: [i.sample for i in part.items] for name, part in parts.items()})
    images = {name: [item.name for item in part.items] for name, part in parts.items()}
    summary = {
        "format_version": 1,
        "scheme": scheme.model_dump(exclude_unset=True),
        "seed": seed,
        "sites": [{"name": name, "classes": table[name], "images": images[name]} for name in parts],
        "unused": [found.items[index].name for index in dealt.unused],
    }
    out.mkdir(parents=True, exist_ok=True)
    for index, (name, part) in enumerate(parts.items()):
        (out / f"{name}.txt").write_text("\n".join([*images[name], ""]), "utf-8", "surrogateescape")
        if to:
            _write_site(part, out / name, to, scheme, index, seed)
    bubble_plot(table).savefig(out / "partition.png", dpi=130)
    (out / "partition.json").write_text(json.dumps(summary, indent=1))
    if as_json:
        print(json.dumps(summary))
    else:
        _print_sites(summary)
    print(f"Wrote each site's list and partition.png to {out}", file=sys.stderr)


def _families(rules: list[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for rule in rules:
        name, _, members = rule.partition("=")
        if not members.strip():
            raise DataError(f"--superclass {rule}: expected NAME=CLASS,CLASS")
        families.setdefault(name.strip(), []).extend(members.split(","))
    return families


def _scheme(**options: Any) -> "Scheme":
    from pydantic import ValidationError

    from boards.partition import Scheme

    try:
        return Scheme(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        option = "".join(f"--{name} ".replace("_", "-") for name in fault["loc"][:1])
        raise DataError(option + cause) from None


def _write_site(
    part: "LabelledSet", out: Path, to: Written, scheme: "Scheme", site: int, seed: int
) -> None:
    from boards.formats.entries import Format
    from boards.formats.writing.folder import write_set
    from boards.partition.camera import Camera

    with tempfile.TemporaryDirectory(prefix="fedaoi-camera-") as folder:
        if scheme.kind == "camera":
            camera = Camera.of_site(site, seed, scheme.strength)
            items = [
                replace(
                    item,
                    sample=camera.retake(item.sample, Path(folder)),
                    name=str(Path(item.name).with_suffix(".jpg")),
                )
                for item in part.items
            ]
            part = replace(part, items=tuple(items))
        for note in write_set(part, out, Format(to)):
            print(f"note: {out.name}: {printable(note)}", file=sys.stderr)


def _print_sites(summary: dict[str, Any]) -> None:
    for site in summary["sites"]:
        classes = ", ".join(f"{name} {count}" for name, count in site["classes"].items() if count)
        print(f"{site['name']}: {len(site['images']):,} boards ({printable(classes)})")
    if summary["unused"]:
        print(f"unused: {len(summary['unused']):,} boards")
