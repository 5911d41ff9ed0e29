"""The report of `fedaoi data check`, as JSON and as text."""

from dataclasses import asdict
from typing import Any

from boards import checking
from boards.boxes import Boxes
from boards.dataset import LabelledSet
from fedaoi.commands.data_options import printable
from models.detector.scale import suggest_scale

_PROBLEMS_SHOWN, _FILES_SHOWN = 25, 10


def report_on(found: LabelledSet, scale: float, decode: bool) -> dict[str, Any]:
    """Gather the counts and problems that `fedaoi data check` reports."""
    items = found.items
    with_images = items if found.has_images else ()
    identical = checking.identical_images(with_images)
    counts, sizes = found.box_counts, checking.sizes_by_class(found)
    every_size = checking.box_sizes(Boxes.join([item.sample.boxes for item in items]))
    return {
        "formats": list(found.formats),
        "images": len(items),
        "boxes": counts.total(),
        "classes": {name: counts[name] for name in sizes},
        "box_sizes": {name: asdict(size) for name, size in sizes.items()},
        "splits": dict(found.split_counts.most_common()),
        "clean_images": sum(not len(item.sample.boxes) for item in items),
        "identical_images": sum(len(group) - 1 for group in identical),
        "golden_boards": len({item.sample.golden for item in items if item.sample.golden}),
        "suggested_scale": suggest_scale(every_size.tolist()) if len(every_size) else None,
        "summary": found.summary,
        "files_used": found.account.files_used,
        "unused_files": dict(found.account.unused_files),
        "unused_marks": dict(found.account.unused_marks),
        "problems": [
            *found.losses,
            *checking.undecodable(with_images if decode else ()),
            *checking.leaks(items, identical),
            *found.notes,
            *checking.repeated_boxes(items),
            *checking.too_small(items, scale),
        ],
    }


def print_report(report: dict[str, Any], show_all: bool) -> None:
    facts = {
        "Format": ", ".join(report["formats"]),
        "Images": f"{report['images']:,}, of which {report['clean_images']:,} clean",
        "Identical copies": report["identical_images"],
        "Splits": ", ".join(f"{name} {count:,}" for name, count in report["splits"].items()),
        "Golden boards": report["golden_boards"],
        "Boxes": f"{report['boxes']:,}",
        "Boxes left out": ", ".join(f"{n:,} {why}" for why, n in report["unused_marks"].items()),
        "Files": f"{report['files_used']:,} used, {len(report['unused_files']):,} not",
        "Suggested scale": report["suggested_scale"],
    }
    for name, value in facts.items():
        if value:
            print(f"{name:<18}{value}")
    if report["classes"]:
        width = max(16, *map(len, report["classes"]))
        print(f"\n{'Class':<{width}}{'Boxes':>9}{'Smallest':>12}{'Median':>12}{'Largest':>12}")
        for name, count in report["classes"].items():
            sizes = "".join(f"{size:>9.0f} px" for size in report["box_sizes"][name].values())
            print(f"{name:<{width}}{count:>9,}{sizes}")
    if unused := [f"{file}: {reason}" for file, reason in report["unused_files"].items()]:
        print(f"\nUnused files: {len(unused):,}")
        _print_some(unused, None if show_all else _FILES_SHOWN)
    problems = report["problems"]
    print(f"\nProblems: {len(problems):,}" if problems else "\nNo problems.")
    _print_some(problems, None if show_all else _PROBLEMS_SHOWN)


def _print_some(lines: list[str], most: int | None) -> None:
    for line in (shown := lines[:most]):
        print(f"  {printable(line)}")
    if len(shown) < len(lines):
        print(f"  and {len(lines) - len(shown):,} more; --all lists them")
