"""From runs to rows with a mean and a spread. A run here is its entry in `results.json`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from fedaoi.study.config import ARMS

JsonObject = dict[str, Any]
METRICS = {"map50": "mAP50", "map50_95": "mAP50-95", "precision": "Precision", "recall": "Recall"}
_PLAUSIBLE_SHARE = 1.02


@dataclass(frozen=True)
class SummaryRow:
    """Runs that differ only in their seed, and in the local arm their site."""

    title: str
    runs: tuple[JsonObject, ...]

    @property
    def kind(self) -> JsonObject:
        return {key: self.runs[0][key] for key in ("arm", "strategy", "architecture", "new_boards")}

    def by_seed(self, value_of: Callable[[JsonObject], float]) -> list[float]:
        seeds = sorted({run["seed"] for run in self.runs})
        return [fmean(value_of(run) for run in self.runs if run["seed"] == seed) for seed in seeds]

    def spread(self, *keys: str) -> JsonObject:
        """The mean and deviation over seeds of the value that `keys` lead to."""

        def value_of(run: Any) -> float:
            for key in keys:
                run = run[key]
            return run

        values = self.by_seed(value_of)
        return {"mean": fmean(values), "sd": stdev(values) if len(values) > 1 else None}

    def mean(self, *keys: str) -> float:
        return self.spread(*keys)["mean"]


def rows_of(runs: Iterable[JsonObject]) -> list[SummaryRow]:
    groups: dict[tuple[Any, ...], list[JsonObject]] = {}
    for run in runs:
        key = (run["architecture"], run["arm"], run["strategy"], run["new_boards"])
        groups.setdefault(key, []).append(run)
    architectures = list(dict.fromkeys(key[0] for key in groups))
    rows = []
    for key in sorted(groups, key=lambda key: (architectures.index(key[0]), ARMS.index(key[1]))):
        architecture, arm, strategy, new_boards = key
        parts = [architecture if len(architectures) > 1 else None, arm, strategy]
        parts.append(None if new_boards is None else f"{new_boards} new boards")
        rows.append(SummaryRow(", ".join(filter(None, parts)), tuple(groups[key])))
    return rows


def summarise_rows(rows: Sequence[SummaryRow]) -> list[JsonObject]:
    baselines = {(row.kind["architecture"], row.kind["arm"]): row.mean("map50") for row in rows}
    summary = []
    for row in rows:
        local, pooled = (baselines.get((row.kind["architecture"], arm)) for arm in ARMS[::2])
        map50 = row.mean("map50")
        summary.append(
            {
                "title": row.title,
                **row.kind,
                "seeds": len({run["seed"] for run in row.runs}),
                **{metric: row.spread(metric) for metric in METRICS},
                "gain_over_local": None if local is None else map50 - local,
                "share_of_centralized": map50 / pooled if pooled else None,
                "bytes_up": round(row.mean("bytes_up")),
                "bytes_down": round(row.mean("bytes_down")),
            }
        )
    return summary


def caution(summary: Sequence[JsonObject]) -> str | None:
    """Why the figures should not be taken at their word, if they should not."""
    shares = (line["share_of_centralized"] for line in summary)
    if all(share is None or share <= _PLAUSIBLE_SHARE for share in shares):
        return None
    return (
        "Pooling the data did not come first, which is rare. "
        "Before relying on these figures, try more steps, seeds or test boards."
    )


def summarise_arrival(rows: Sequence[SummaryRow], enough: float) -> list[JsonObject]:
    """For each strategy: what the newcomer cost, what it needed, and what the others gained."""
    families: dict[tuple[str, str], list[SummaryRow]] = {}
    for row in rows:
        if row.kind["new_boards"] is not None:
            families.setdefault((row.kind["architecture"], row.kind["strategy"]), []).append(row)
    summary = []
    for (architecture, strategy), family in families.items():
        family.sort(key=lambda row: row.kind["new_boards"])
        control = family[0] if family[0].kind["new_boards"] == 0 else None
        lines = [_arrival_line(row, control) for row in family]
        learnt = (x["boards"] for x in lines if x["newcomer"] >= enough * x["earlier_after"] > 0)
        summary.append(
            {
                "architecture": architecture,
                "strategy": strategy,
                "boards_needed": next(learnt, None),
                "rows": lines,
            }
        )
    return summary


def _arrival_line(row: SummaryRow, control: SummaryRow | None) -> JsonObject:
    changes = {
        f"{noun} {name}": row.mean("earlier", part, name) - row.mean("before_arrival", part, name)
        for noun, part in (("class", "classes"), ("design", "designs"))
        for name in row.runs[0]["earlier"][part]
    }
    worst = min(changes, key=changes.__getitem__, default=None)
    newcomer = row.mean("newcomer", "map50")
    return {
        "boards": row.kind["new_boards"],
        "earlier_before": row.mean("before_arrival", "map50"),
        "earlier_after": row.mean("earlier", "map50"),
        "worst": worst,
        "worst_change": changes[worst] if worst else None,
        "newcomer": newcomer,
        "gain_at_other_sites": newcomer - control.mean("newcomer", "map50") if control else None,
    }


def with_spread(value: JsonObject) -> str:
    return f"{value['mean']:.3f}" + ("" if value["sd"] is None else f" ± {value['sd']:.3f}")
