"""The release gate: may a candidate replace the release? Both were scored on the same boards.

Earlier releases enter through the `Shortfall`, a running sum of these paired comparisons. So small
losses cannot add up, each class is held to its own best, and no old model need be scored again.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, TypeVar

Report = TypeVar("Report")
Approval = Literal["always", "when_unsure", "never"]

RARE = "the rarer classes together"
ROUNDING = 1e-9
SITE_NOISE = 0.01
REFUSALS_BEFORE_RESET = 3


@dataclass(frozen=True)
class Rules:
    """The defects needed for a verdict, and the allowed fall in mAP50 and in one class's AP50."""

    min_defects: int = 20
    tolerance: float = 0.0
    class_tolerance: float = 0.05


@dataclass(frozen=True)
class PairedScores:
    """Both models' scores by class. A class that a model lacks scores 0."""

    defects: Mapping[str, int]
    candidate: Mapping[str, float]
    release: Mapping[str, float]


@dataclass(frozen=True)
class Shortfall:
    """How far a model is below the best release before it, in mAP50 and in each class's AP50."""

    overall: float = 0.0
    classes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """The gate's verdict. `gain` is the candidate's mAP50 less the release's."""

    verdict: Literal["pass", "fail", "abstain"]
    reason: str
    gain: float = 0.0
    shortfall: Shortfall = Shortfall()
    """The shortfall as it will stand if the candidate is released."""
    overruled: str | None = None
    """The one site whose report was left out, because it alone failed the candidate."""
    needs_person: bool = False
    """Whether it waits for approval even where none is usually asked for."""


def compare(scores: PairedScores, rules: Rules, shortfall: Shortfall) -> Finding:
    """The finding on one hold-out, or on a pool of them."""
    total = sum(scores.defects.values())
    if total < rules.min_defects:
        reason = f"{total} hold-out defects are too few to judge by; {rules.min_defects} are needed"
        return Finding("abstain", reason, shortfall=shortfall)
    gains, gain = _gains(scores, rules.min_defects)
    below = {name: max(0.0, shortfall.classes.get(name, 0.0) - g) for name, g in gains.items()}
    shortfall = Shortfall(max(0.0, shortfall.overall - gain), shortfall.classes | below)
    worst = max(below, key=below.__getitem__)
    if shortfall.overall > rules.tolerance + ROUNDING:
        reason = f"mAP50 is {shortfall.overall:.3f} below the best release"
    elif below[worst] > rules.class_tolerance + ROUNDING:
        reason = f"AP50 of {worst} is {below[worst]:.3f} below its best release"
    else:
        return Finding("pass", f"mAP50 changes by {gain:+.3f} on {total} defects", gain, shortfall)
    return Finding("fail", reason, gain, shortfall)


def among(scores: PairedScores, classes: Collection[str]) -> tuple[PairedScores, list[str]]:
    """The scores of a candidate's own classes, and the others that the hold-out has defects of."""
    lost = sorted(name for name, count in scores.defects.items() if count and name not in classes)
    kept = {name: count for name, count in scores.defects.items() if name in classes}
    return replace(scores, defects=kept), lost


def with_lost_classes(finding: Finding, lost: Sequence[str]) -> Finding:
    """Hold a candidate that lacks classes for a person, as it lets their defects through."""
    if not lost or finding.verdict == "fail":
        return finding
    reason = f"it has no class for the hold-out's {', '.join(lost)}; otherwise {finding.reason}"
    return replace(finding, verdict="abstain", reason=reason, needs_person=True)


def for_new_network(finding: Finding, why: str, unlabelled: Sequence[str]) -> Finding:
    """Add the reason for a change of network to the finding on its candidate.

    A new network knows only what is labelled, so only a person may give up the other classes.
    """
    reason = f"{why}; {finding.reason}"
    if finding.verdict == "fail" or not unlabelled:
        return replace(finding, reason=reason)
    reason += f". It has not learnt {', '.join(unlabelled)}, for lack of labels"
    return replace(finding, verdict="abstain", reason=reason, needs_person=True)


def _gains(scores: PairedScores, min_defects: int) -> tuple[dict[str, float], float]:
    """The gain in AP50 of each class with enough defects, and the overall gain.

    Classes with too few defects are merged into one, which counts if it then has
    enough. Otherwise a hold-out spread thinly over many classes would let anything through.
    """
    present = {name: count for name, count in scores.defects.items() if count}
    gains = {n: scores.candidate.get(n, 0.0) - scores.release.get(n, 0.0) for n in present}
    rare = {name: count for name, count in present.items() if count < min_defects}
    class_gains = {name: gain for name, gain in gains.items() if name not in rare}
    if sum(rare.values()) >= min_defects:
        class_gains[RARE] = fmean([gains[name] for name in rare], list(rare.values()))
    sizes = [len(rare) if name == RARE else 1 for name in class_gains]
    return class_gains, fmean(list(class_gains.values()), sizes)


def judge(
    reports: Mapping[str, Report],
    pool: Callable[[Sequence[Report]], PairedScores],
    rules: Rules,
    shortfall: Shortfall,
) -> Finding:
    """The fleet's finding. Among three or more voters, no one site decides it either way."""
    own = {site: compare(pool([report]), rules, Shortfall()) for site, report in reports.items()}
    gains = {site: finding.gain for site, finding in own.items() if finding.verdict != "abstain"}
    if not gains:
        reason = f"no site has the {rules.min_defects} hold-out defects needed to judge"
        return Finding("abstain", reason, shortfall=shortfall)

    def pooled(without: str | None = None) -> Finding:
        return compare(pool([reports[site] for site in gains if site != without]), rules, shortfall)

    finding = pooled()
    if len(gains) < 3:
        # An abstaining site cannot check a release itself. Where such sites are the majority,
        # their pooled boards can therefore hold the candidate for a person.
        abstaining = [report for site, report in reports.items() if site not in gains]
        if finding.verdict == "pass" and len(abstaining) > len(gains):
            theirs = compare(pool(abstaining), rules, Shortfall())
            if theirs.verdict == "fail":
                reason = f"most sites abstain, and on their boards together {theirs.reason}"
                return replace(finding, verdict="abstain", reason=reason)
        return finding
    if finding.verdict == "pass":
        # On a small hold-out, one defect that changes rank is more than the usual noise. Sites that
        # have not met a new fault could otherwise keep its class from the fleet by chance.
        defects = {site: sum(pool([reports[site]]).defects.values()) for site in gains}
        noise = {site: max(SITE_NOISE, 1 / defects[site] - ROUNDING) for site in gains}
        harmed = sum(gain < -rules.tolerance - noise[site] for site, gain in gains.items())
        if 2 * harmed > len(gains):
            reason = f"it is worse at {harmed} of {len(gains)} sites"
            return replace(finding, verdict="fail", reason=reason)
        return finding
    no_worse = sum(gain >= -rules.tolerance - ROUNDING for gain in gains.values())
    if 2 * no_worse > len(gains):
        for site in sorted(gains, key=gains.__getitem__):
            if (rest := pooled(without=site)).verdict == "pass":
                return replace(rest, reason=f"{rest.reason}, {site} dissenting", overruled=site)
    return finding


@dataclass(frozen=True)
class RefusalStreak:
    """Refusals in a row since the global model last came closer to passing."""

    refusals: int = 0
    best_gain: float | None = None

    def after_refusal(self, gain: float) -> "RefusalStreak":
        if self.best_gain is None or gain > self.best_gain + 1e-3:
            return RefusalStreak(1, gain)
        return RefusalStreak(self.refusals + 1, self.best_gain)

    @property
    def exhausted(self) -> bool:
        """Whether the global model and all optimiser state should return to the release."""
        return self.refusals >= REFUSALS_BEFORE_RESET
