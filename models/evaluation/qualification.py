"""Known good and known defective boards through what the line runs, counted by board.

A good board that does not pass is a false reject. A defective board that passes is an escape.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from boards.errors import DataError
from boards.images import read_image
from boards.known_boards import KnownBoard
from fileio.hashing import file_hash
from models.evaluation.bounds import Rate, percent, percent_up
from models.evaluation.repeatability import Repeatability
from models.inspector import Inspection, Inspector, Recipe

Exclusion = Literal["reference", "training", "duplicate", "contradiction"]

EXCLUSIONS: dict[Exclusion, str] = {
    "reference": "taught the reference or is the golden board",
    "training": "trained the model, or may have",
    "duplicate": "is a copy of another file",
    "contradiction": "is the same file as both a good and a defective board",
}


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A board that would prove nothing, and why."""

    board: KnownBoard
    why: Exclusion


@dataclass(frozen=True, eq=False)
class BoardResult:
    """A known board and the verdict that it got."""

    board: KnownBoard
    inspection: Inspection
    readable: bool = True
    """False for a file that is no picture at all, as against one that is unfit to judge."""
    others: tuple["BoardResult", ...] = ()
    """Those of further pictures of the same board, which do not count."""

    @property
    def pictures(self) -> tuple["BoardResult", ...]:
        """The result of every picture of the board."""
        return (self, *self.others)

    @property
    def is_error(self) -> bool:
        """Whether the board could not be judged."""
        return self.inspection.verdict == "error"

    @property
    def is_mistake(self) -> bool:
        """Whether it is a false reject or an escape."""
        return self.board.is_good != (self.inspection.verdict == "pass")


@dataclass(frozen=True)
class Claim:
    """The claim that a rate is at most `limit`, with the evidence of the boards so far."""

    about: Literal["escapes", "false_rejects"]
    limit: float
    rate: Rate

    @property
    def is_shown(self) -> bool:
        """Whether the 95% upper bound is within the limit."""
        return self.rate.upper_bound <= self.limit

    @property
    def more_boards(self) -> int:
        """How many more boards it needs, if none of them is a mistake."""
        return self.rate.more_boards_for(self.limit)

    def __str__(self) -> str:
        claim = f"At most {percent(self.limit)} {self.about.replace('_', ' ')}"
        if self.is_shown:
            return f"{claim}: shown."
        kind = "defective" if self.about == "escapes" else "good"
        needs = f"{claim}: not shown. It needs {_count(self.more_boards, f'more {kind} board')}"
        if (self.rate.observed or 0) >= self.limit:
            return f"{needs} with no mistake, which is unlikely at the rate seen so far."
        return f"{needs} with no mistake."


@dataclass(frozen=True, eq=False)
class Qualification:
    """The outcome of `qualify`."""

    results: tuple[BoardResult, ...]
    left_out: tuple[LeftOut, ...] = ()
    max_escapes: float | None = None
    max_false_rejects: float | None = None
    unseen_escapes: int = 0
    """The most defective boards that may have passed unseen, if verdicts decided which boards
    were looked at. Every escape bound counts them as escapes."""

    @property
    def good(self) -> list[BoardResult]:
        """The results of the good boards."""
        return [result for result in self.results if result.board.is_good]

    @property
    def defective(self) -> list[BoardResult]:
        """The results of the defective boards."""
        return [result for result in self.results if not result.board.is_good]

    @property
    def false_rejects(self) -> Rate:
        """The rate of good boards that are stopped, by an `error` as well as by a `fail`."""
        return _rate(self.good)

    @property
    def escapes(self) -> Rate:
        """The rate of defective boards that pass. Files that are no picture are not counted."""
        return self._escapes([result for result in self.defective if result.readable])

    @property
    def escapes_without_errors(self) -> Rate:
        """The rate of escapes among the defective boards that got `pass` or `fail`."""
        return self._escapes([result for result in self.defective if not result.is_error])

    @property
    def escapes_by_fault(self) -> dict[str, Rate]:
        """The rate of escapes for each kind of fault. A board with several counts under each."""
        readable = [result for result in self.defective if result.readable]
        faults = sorted({fault for result in readable for fault in result.board.faults})
        return {
            f: self._escapes([one for one in readable if f in one.board.faults]) for f in faults
        }

    def _escapes(self, results: Sequence[BoardResult]) -> Rate:
        return replace(_rate(results), unseen=self.unseen_escapes)

    @property
    def repeatability(self) -> Repeatability | None:
        """How well the pictures of one board agree. None if no board has several."""
        return Repeatability.of(
            [[one.inspection for one in result.pictures] for result in self.results]
        )

    @property
    def claims(self) -> list[Claim]:
        """The claims that were stated."""
        claims = []
        if self.max_false_rejects is not None:
            claims.append(Claim("false_rejects", self.max_false_rejects, self.false_rejects))
        if self.max_escapes is not None:
            claims.append(Claim("escapes", self.max_escapes, self.escapes))
        return claims

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before quoting the figures."""
        said = [
            f"Left out of the count: {_count(number, 'board')}, "
            f"{'which' if number == 1 else 'each of which'} {EXCLUSIONS[why]}."
            for why, number in Counter(one.why for one in self.left_out).items()
        ]
        said += [
            f"{one.board.name} is given as defective, yet the product takes it for a good board."
            for one in self.left_out
            if one.why == "reference" and not one.board.is_good
        ]
        if repeatability := self.repeatability:
            said.append(str(repeatability))
        if self.unseen_escapes:
            said.append(
                f"Up to {_count(self.unseen_escapes, 'defective board')} may be among the passes "
                "that nobody has reviewed, and the escape bounds count that many. Reviewing more "
                "of the sampled passes lowers it."
            )
        if not self.good:
            said.append("There is no good board, so nothing is shown about false rejects.")
        if not self.escapes.boards:
            said.append("There is no defective board, so nothing is shown about escapes.")
        if errors := sum(result.is_error for result in self.good):
            said.append(f"{_count(errors, 'good board')} got an error, which is a false reject.")
        if unreadable := len(self.defective) - self.escapes.boards:
            said.append(
                f"{_count(unreadable, 'defective board')} could not be read. The line stops such "
                "a file, but it adds nothing to the escape bound."
            )
        if refused := self.escapes.boards - self.escapes_without_errors.boards:
            said.append(
                f"{_count(refused, 'defective board')} got an error, which stops a board. On the "
                "rest alone, the escape bound is "
                f"{percent_up(self.escapes_without_errors.upper_bound)}."
            )
        return said

    def to_json(self) -> dict[str, Any]:
        """What `fedaoi qualify --json` prints."""
        return {
            "good": len(self.good),
            "defective": len(self.defective),
            "false_rejects": self.false_rejects.mistakes,
            "escapes": self.escapes.mistakes,
            "false_reject_bound": self.false_rejects.upper_bound,
            "escape_bound": self.escapes.upper_bound,
            "escape_bound_without_errors": self.escapes_without_errors.upper_bound,
            "errors": {
                "good": sum(result.is_error for result in self.good),
                "defective": sum(result.is_error for result in self.defective),
                "defective_unreadable": len(self.defective) - self.escapes.boards,
            },
            "faults": {
                fault: {
                    "defective": rate.boards,
                    "escapes": rate.mistakes,
                    "escape_bound": rate.upper_bound,
                }
                for fault, rate in self.escapes_by_fault.items()
            },
            "claims": {
                claim.about: {
                    "limit": claim.limit,
                    "shown": claim.is_shown,
                    "more_boards": claim.more_boards,
                    "text": str(claim),
                }
                for claim in self.claims
            },
            "mistakes": [
                {
                    "image": result.board.name,
                    "verdict": result.inspection.verdict,
                    "faults": list(result.board.faults),
                }
                for result in self.results
                if result.is_mistake
            ],
            "left_out": [{"image": one.board.name, "why": one.why} for one in self.left_out],
            "repeatability": self.repeatability and asdict(self.repeatability),
            "caveats": self.caveats,
        }


def independent_boards(
    boards: Sequence[KnownBoard],
    recipe: Recipe,
    taught_files: Iterable[Path] = (),
    trained_on: Collection[str] = (),
) -> tuple[list[KnownBoard], list[LeftOut]]:
    """The boards that count, and those left out by the content of their files.

    `taught_files` are further pictures that the recipe was made from, such as its golden board.
    `trained_on` holds the SHA-256 of each picture that the model was trained on.
    """
    taught = set(map(hash_or_none, taught_files)) - {None}
    if recipe.reference is not None:
        taught |= {board.sha256 for board in recipe.reference.boards}
    hashes = [hash_or_none(board.image) for board in boards]
    return _without_repeats(boards, hashes, taught, trained_on)


def qualify(
    inspector: Inspector,
    recipe: Recipe,
    boards: Iterable[KnownBoard],
    left_out: Sequence[LeftOut] = (),
    *,
    max_escapes: float | None = None,
    max_false_rejects: float | None = None,
    taught_the_classifier: bool = False,
) -> Qualification:
    """Inspect the boards that `independent_boards` kept. Raises if not one can be judged.

    Defective boards that have `taught_the_classifier` get no second look, which would know them.
    """
    # The trade-off curve needs the near misses that a station records. They change no verdict.
    recipe = replace(recipe, floor=min(recipe.floor, Recipe().floor))
    results = []
    for board in boards:
        second_look = board.is_good or not taught_the_classifier
        inspection = inspector.inspect_file(board.image, replace(recipe, second_look=second_look))
        readable = inspection.verdict != "error" or _is_picture(board.image)
        if board.is_good == (inspection.verdict == "pass"):
            # Only a mistake's heat map is shown, and those of a large set would fill the memory.
            inspection = replace(inspection, comparison=None)
        results.append(BoardResult(board, inspection, readable))
    if not results:
        whys = " or ".join(dict.fromkeys(EXCLUSIONS[one.why] for one in left_out))
        raise DataError(f"no board is left to count{f': each {whys}' if whys else ''}")
    if all(result.is_error for result in results):
        first = results[0]
        raise DataError(
            f"none of the boards could be judged; {first.board.name}: {reason_of(first)}"
        )
    return Qualification(_by_board(results), tuple(left_out), max_escapes, max_false_rejects)


def reason_of(result: BoardResult) -> str:
    """Why a board got an error, without its file's path."""
    return result.inspection.reason.removeprefix(f"{result.board.image}: ")


def _by_board(results: Sequence[BoardResult]) -> tuple[BoardResult, ...]:
    """One result for each board, a mistake if it has one: its pictures are not independent."""
    boards: dict[object, list[BoardResult]] = {}
    for result in results:
        key = (result.board.serial, result.board.faults) if result.board.serial else result
        boards.setdefault(key, []).append(result)
    ranked = (
        sorted(b, key=lambda one: (not one.is_mistake, one.is_error)) for b in boards.values()
    )
    return tuple(replace(first, others=tuple(others)) for first, *others in ranked)


def _without_repeats(
    boards: Sequence[KnownBoard],
    hashes: Sequence[str | None],
    taught: Collection[str | None],
    trained_on: Collection[str],
) -> tuple[list[KnownBoard], list[LeftOut]]:
    good = {key for board, key in zip(boards, hashes, strict=True) if board.is_good}
    defective = {key for board, key in zip(boards, hashes, strict=True) if not board.is_good}
    kept, left_out, seen = [], [], set()
    for board, key in zip(boards, hashes, strict=True):
        if key is None:
            kept.append(board)
        elif key in taught:
            left_out.append(LeftOut(board, "reference"))
        elif key in trained_on:
            left_out.append(LeftOut(board, "training"))
        elif key in good and key in defective:
            left_out.append(LeftOut(board, "contradiction"))
        elif key in seen:
            left_out.append(LeftOut(board, "duplicate"))
        else:
            kept.append(board)
            seen.add(key)
    return kept, left_out


def hash_or_none(path: Path) -> str | None:
    """A file's SHA-256, or None if it is empty or cannot be opened. Inspecting it says why."""
    try:
        return file_hash(path) if path.stat().st_size else None
    except OSError:
        return None


def _is_picture(path: Path) -> bool:
    try:
        read_image(path)
    except DataError:
        return False
    return True


def _rate(results: Sequence[BoardResult]) -> Rate:
    return Rate(sum(result.is_mistake for result in results), len(results))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
