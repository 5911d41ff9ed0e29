"""`fedaoi qualify`."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boards.errors import DataError
from fedaoi.commands.data_options import (
    PROBLEMS_SHOWN,
    ClassMap,
    Split,
    UnlabelledAreClean,
    printable,
    report_problems,
    with_progress,
)
from fedaoi.commands.golden_option import (
    BackboneOption,
    BitDepthOption,
    FalseRejectsOption,
    GoldenOption,
    recipe_for,
)
from fedaoi.commands.model_options import Json, Model, Runtime, Scale, Threads, parse_rate, positive

if TYPE_CHECKING:
    from models.evaluation.qualification import Qualification

_CLAIM_NOT_SHOWN = 1
_SMALLEST_CLAIM = 1e-9


def _claimed_rate(text: str) -> float:
    if not _SMALLEST_CLAIM <= (rate := parse_rate(text)) < 1:
        raise typer.BadParameter("give a rate above 0 and under 100%, as 1%, 500ppm or 0.01")
    return rate


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise typer.BadParameter(f"is no regular expression: {error}") from None


def _for_the_report(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="For the report", show_default=False)


def qualify(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A labelled set, or folders: good/ beside bad/, or beside one for each fault.",
            show_default=False,
        ),
    ],
    golden: GoldenOption = None,
    model: Model = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html into this folder.")
    ] = None,
    max_escapes: Annotated[
        float | None,
        typer.Option(parser=_claimed_rate, metavar="RATE", help="A claim to test, such as 1%."),
    ] = None,
    max_false_rejects: Annotated[
        float | None,
        typer.Option(parser=_claimed_rate, metavar="RATE", help="A claim to test, such as 5%."),
    ] = None,
    good: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="This folder of DATA holds good boards. Repeat it."),
    ] = None,
    bad: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="This folder of DATA holds defective ones. Repeat it."),
    ] = None,
    serial_pattern: Annotated[
        re.Pattern | None,
        typer.Option(
            parser=_pattern,
            metavar="REGEX",
            help="Finds the serial in a file's name. Pictures of one board give the repeatability.",
        ),
    ] = None,
    product: Annotated[str, _for_the_report("The product. By default, DATA's name.")] = "",
    revision: Annotated[str, _for_the_report("The product's revision.")] = "",
    lot: Annotated[list[str] | None, _for_the_report("A lot of the boards. Repeat it.")] = None,
    station: Annotated[str, _for_the_report("The station that took the pictures.")] = "",
    camera: Annotated[str, _for_the_report("Its camera, lens and light.")] = "",
    author: Annotated[str, _for_the_report("Who carries out the qualification.")] = "",
    split: Split = None,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    false_rejects: FalseRejectsOption = None,
    confidence: Annotated[
        float | None,
        typer.Option(max=1, callback=positive, help="Replaces all of the model's thresholds."),
    ] = None,
    scale: Scale = None,
    backbone: BackboneOption = None,
    bit_depth: BitDepthOption = None,
    runtime: Runtime = "onnxruntime",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Count false rejects and escapes on known boards. Exits 1 if a stated claim is not shown."""
    from agent.capture.serials import from_file_name
    from boards.class_names import parse_class_map
    from boards.known_boards import read_known_boards
    from boards.sorted_folders import FolderNames
    from models.evaluation import qualification as counting
    from models.evaluation.training_pictures import read_training_pictures
    from models.folder import STARTER, ModelFolder
    from models.inspector import Inspector

    folder = ModelFolder.open(model or STARTER)
    classes = folder.manifest.classes
    known = read_known_boards(
        data,
        split=split,
        folder_names=FolderNames(tuple(good or ()), tuple(bad or ())),
        skip=[golden] if golden else [],
        class_map=parse_class_map(class_map or ()),
        known_classes=classes,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    for note in known.notes:
        print(printable(note), file=sys.stderr)
    report_problems(known.problems)
    if report:
        report.mkdir(parents=True, exist_ok=True)  # A wrong path should fail before the long part.
    recipe = recipe_for(
        golden,
        folder,
        scale=scale,
        backbone=backbone,
        false_rejects=false_rejects,
        threads=threads,
        bit_depth=bit_depth,
    )
    if confidence is not None:
        recipe = replace(recipe, thresholds=dict.fromkeys(classes, confidence))
    inspector = Inspector(folder, threads, runtime)
    golden_file = golden if golden and golden.is_file() else None
    boards, left_out = counting.independent_boards(
        [replace(one, serial=from_file_name(one.name, serial_pattern)) for one in known.boards],
        recipe,
        [golden_file] if golden_file else [],
        read_training_pictures(model or STARTER),
    )
    try:
        qualification = counting.qualify(
            inspector,
            recipe,
            with_progress(boards, "inspecting", len(boards)),
            left_out,
            max_escapes=max_escapes,
            max_false_rejects=max_false_rejects,
        )
    except DataError as error:
        raise DataError(f"{data}: {error}") from None
    if as_json:
        for caveat in qualification.caveats:
            print(printable(caveat), file=sys.stderr)
        about = {
            "model": folder.manifest.id,
            "reference": recipe.reference.id if recipe.reference else None,
            "problems": known.problems,
        }
        print(json.dumps(qualification.to_json() | about), flush=True)
    else:
        _print_outcome(qualification)
    if report:
        from models.evaluation.particulars import Particulars
        from models.evaluation.report.qualification import Subject, write_qualification_report

        name = product or data.resolve().name
        particulars = Particulars(name, revision, tuple(lot or ()), station, camera, author)
        notes = (*known.notes, *known.problems)
        subject = Subject(particulars, folder.manifest, recipe, golden_file, notes)
        written = write_qualification_report(report, qualification, subject)
        print(printable(f"Report: {written}"), file=sys.stderr)
    if not all(claim.is_shown for claim in qualification.claims):
        raise typer.Exit(_CLAIM_NOT_SHOWN)


def _print_outcome(qualification: "Qualification") -> None:
    from models.evaluation.bounds import percent, percent_up
    from models.evaluation.qualification import reason_of

    rows = [("false rejects", qualification.false_rejects), ("escapes", qualification.escapes)]
    rows += [
        (f"  {printable(name)}", rate) for name, rate in qualification.escapes_by_fault.items()
    ]
    width = max(len(name) for name, _ in rows) + 2
    print(f"{'':<{width}}{'boards':>8}{'mistakes':>10}{'rate':>9}{'95% bound':>11}")
    for name, rate in rows:
        observed = "-" if rate.observed is None else percent(rate.observed)
        bound = percent_up(rate.upper_bound)
        print(f"{name:<{width}}{rate.boards:>8}{rate.mistakes:>10}{observed:>9}{bound:>11}")
    for line in (*map(str, qualification.claims), *qualification.caveats):
        print(printable(line))
    listed = [result for result in qualification.results if result.is_mistake or result.is_error]
    for result in listed[:PROBLEMS_SHOWN]:
        kind = "false reject" if result.board.is_good else "escape"
        cause = f": {reason_of(result)}" if result.is_error else ""
        print(printable(f"{'error' if cause else kind:<14}{result.board.name}{cause}"))
    if (more := len(listed) - PROBLEMS_SHOWN) > 0:
        print(f"and {more:,} more; --report DIR shows them all")
