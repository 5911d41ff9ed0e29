"""May a candidate replace the release? Both were scored on the same boards.

Earlier releases are judged through a ledger, the `Shortfall`: how far the release stands below
the best before it, overall and for each class, summed from these paired comparisons. So small
losses cannot add up, each class is held to its own best, and no old model need be scored again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, TypeVar

Ballot = TypeVar("Ballot")
Approval = Literal["always", "when_unsure", "never"]

RARE = "the rarer classes together"
ROUNDING = 1e-9
SITE_NOISE = 0.01
REFUSALS_BEFORE_RESET = 3


@dataclass(frozen=True)
class Rules:
    min_defects: int = 20
    tolerance: float = 0.0
    class_tolerance: float = 0.05


@dataclass(frozen=True)
class Comparison:
    """Both models' scores by class. A class that a model lacks scores 0."""

    defects: Mapping[str, int]
    candidate: Mapping[str, float]
    release: Mapping[str, float]


@dataclass(frozen=True)
class Shortfall:
    overall: float = 0.0
    classes: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["pass", "fail", "abstain"]
    reason: str
    gain: float = 0.0
    shortfall: Shortfall = Shortfall()
    """The ledger as it will stand if the candidate is released."""
    overruled: str | None = None


def compare(scores: Comparison, rules: Rules, ledger: Shortfall) -> Finding:
    """The finding on one hold-out, or on a pool of them."""
    total = sum(scores.defects.values())
    if total < rules.min_defects:
        reason = f"{total} hold-out defects are too few to judge by; {rules.min_defects} are needed"
        return Finding("abstain", reason, shortfall=ledger)
    gains, gain = _gains(scores, rules.min_defects)
    below = {name: max(0.0, ledger.classes.get(name, 0.0) - g) for name, g in gains.items()}
    shortfall = Shortfall(max(0.0, ledger.overall - gain), ledger.classes | below)
    worst = max(below, key=below.__getitem__)
    if shortfall.overall > rules.tolerance + ROUNDING:
        reason = f"mAP50 is {shortfall.overall:.3f} below the best release"
    elif below[worst] > rules.class_tolerance + ROUNDING:
        reason = f"AP50 of {worst} is {below[worst]:.3f} below its best release"
    else:
        return Finding("pass", f"mAP50 changes by {gain:+.3f} on {total} defects", gain, shortfall)
    return Finding("fail", reason, gain, shortfall)


def _gains(scores: Comparison, min_defects: int) -> tuple[dict[str, float], float]:
    """The gain of each class that has a say, and overall.

    Classes with too few defects abstain one by one, but have one say together if they then have
    enough. Otherwise a hold-out spread thinly over many classes would let anything through.
    """
    present = {name: count for name, count in scores.defects.items() if count}
    gains = {n: scores.candidate.get(n, 0.0) - scores.release.get(n, 0.0) for n in present}
    rare = {name: count for name, count in present.items() if count < min_defects}
    voices = {name: gain for name, gain in gains.items() if name not in rare}
    if sum(rare.values()) >= min_defects:
        voices[RARE] = fmean([gains[name] for name in rare], list(rare.values()))
    sizes = [len(rare) if name == RARE else 1 for name in voices]
    return voices, fmean(list(voices.values()), sizes)


def judge(
    ballots: Mapping[str, Ballot],
    pool: Callable[[Sequence[Ballot]], Comparison],
    rules: Rules,
    ledger: Shortfall,
) -> Finding:
    """The fleet's finding. Among three or more voters, no one site decides it either way."""
    own = {site: compare(pool([ballot]), rules, Shortfall()) for site, ballot in ballots.items()}
    gains = {site: finding.gain for site, finding in own.items() if finding.verdict != "abstain"}
    if not gains:
        reason = f"no site has the {rules.min_defects} hold-out defects needed to judge"
        return Finding("abstain", reason, shortfall=ledger)

    def pooled(without: str | None = None) -> Finding:
        return compare(pool([ballots[site] for site in gains if site != without]), rules, ledger)

    finding = pooled()
    if len(gains) < 3:
        # Small sites take a release on trust, so one or two voters may not speak for many of them.
        silent = [ballot for site, ballot in ballots.items() if site not in gains]
        if finding.verdict == "pass" and len(silent) > len(gains):
            doubt = compare(pool(silent), rules, Shortfall())
            if doubt.verdict == "fail":
                reason = f"most sites abstain, and on their boards together {doubt.reason}"
                return replace(finding, verdict="abstain", reason=reason)
        return finding
    if finding.verdict == "pass":
        harmed = sum(gain < -rules.tolerance - SITE_NOISE for gain in gains.values())
        if 2 * harmed > len(gains):
            reason = f"it is worse at {harmed} of {len(gains)} sites"
            return replace(finding, verdict="fail", reason=reason)
        return finding
    content = sum(gain >= -rules.tolerance - ROUNDING for gain in gains.values())
    if 2 * content > len(gains):
        for site in sorted(gains, key=gains.__getitem__):
            if (rest := pooled(without=site)).verdict == "pass":
                return replace(rest, reason=f"{rest.reason}, {site} dissenting", overruled=site)
    return finding


def needs_approval(approval: Approval, finding: Finding) -> bool:
    return approval == "always" or (approval == "when_unsure" and finding.verdict == "abstain")


@dataclass(frozen=True)
class Streak:
    """Refusals in a row since the head last came closer to passing."""

    refusals: int = 0
    best_gain: float | None = None

    def after_refusal(self, gain: float) -> "Streak":
        if self.best_gain is None or gain > self.best_gain + 1e-3:
            return Streak(1, gain)
        return Streak(self.refusals + 1, self.best_gain)

    @property
    def exhausted(self) -> bool:
        """Whether the head and all optimiser state should return to the release."""
        return self.refusals >= REFUSALS_BEFORE_RESET
