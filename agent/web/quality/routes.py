"""The figures of the quality page."""

import time
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from agent.monitoring.drift import READINGS, charted
from agent.products.qualifier import SAMPLING_NOTE
from agent.store.quality import HEAT_CALLS, HEAT_CELLS, SLOT_SECONDS, slot_of
from agent.store.search import Search
from agent.web.common.dependencies import ModelDep, ProductsDep, StoreDep
from agent.web.common.parameters import Text
from agent.web.quality.answers import CallPlaces, Drift, QualityReport, WhatIf
from boards.errors import DataError
from models.inspector import UNKNOWN

router = APIRouter(tags=["quality"])

Hours = Annotated[int, Query(ge=1, le=24 * 366)]

_POINTS = 48
_CHARTED_BOARDS = 300


@dataclass(frozen=True)
class Period:
    """The last hours, or else all the time that a lot took."""

    since: int
    until: float
    lot: str


def _period(store: StoreDep, hours: Hours = 24, lot: Text = "") -> Period:
    now, lot = time.time(), lot.strip()
    since, until = (store.quality.span_of(lot) if lot else None) or (now - hours * 3600, now)
    return Period(slot_of(since), max(until, since + SLOT_SECONDS), lot)


PeriodDep = Annotated[Period, Depends(_period)]


@router.get("/quality", response_model=QualityReport)
def quality(
    store: StoreDep, model: ModelDep, period: PeriodDep, product: str = ""
) -> dict[str, Any]:
    """Yield over time, defects by class and part, and each model's errors as people found them."""
    from agent.monitoring.what_if import described

    figures, since, lot = store.quality, period.since, period.lot
    step = max(1, int(period.until - since) // _POINTS // SLOT_SECONDS) * SLOT_SECONDS
    models = figures.by_model(since, product, lot)

    def rates(rows: list[dict[str, Any]]) -> dict[str, Any]:
        among = {"false_rejects": "rejects", "false_calls": "calls", "escapes": "sampled"}
        return {
            key: described(sum(row[key] for row in rows), sum(row[whole] for row in rows))
            for key, whole in among.items()
        }

    return {
        "since": since,
        "until": period.until,
        "step": step,
        "over_time": figures.over_time(since, step, product, lot),
        "pareto": figures.pareto(since, product, lot),
        "labelled": figures.labelled(since, product, lot),
        "designators": figures.designators(since, product, lot),
        "models": [row | {"rates": rates([row])} for row in models],
        "rates": rates(models),
        "live_model": model.folder.manifest.id,
    }


@router.get("/quality/what-if", response_model=WhatIf)
def other_settings(
    store: StoreDep,
    products: ProductsDep,
    model: ModelDep,
    period: PeriodDep,
    product: str = "",
    label: Annotated[str, Query(description="A class; by default, the sensitivity if any")] = "",
) -> dict[str, Any]:
    """What other settings would have done to one product's reviewed boards."""
    from agent.monitoring.what_if import what_if

    loaded, manifest = products.load(product or products.active), model.folder.manifest
    labels = [*([UNKNOWN] if loaded.recipe.reference else []), *manifest.classes]
    if label and label not in labels:
        raise DataError(f"{loaded.product.name} has no threshold for {label}")
    found = what_if(store, loaded, manifest, label or labels[0], period.since, period.lot)
    return found | {"product": loaded.product.name, "labels": labels, "note": SAMPLING_NOTE}


@router.get("/quality/drift", response_model=Drift)
def drift(
    store: StoreDep, products: ProductsDep, period: PeriodDep, product: str = ""
) -> dict[str, Any]:
    """The control charts of one product or view, over its newest boards of the period."""
    loaded = products.load(product or products.active)
    view, charts = loaded.product, []
    search = Search(
        product=view.view_of or view.name, recipe=view.name, since=period.since, lot=period.lot
    )
    boards = store.boards.search(search, _CHARTED_BOARDS)[::-1]
    for reading in READINGS:
        chart, points = charted(reading, loaded.good_conditions, boards)
        about = {"name": reading.name, "title": reading.title, "alarm": chart.message()}
        charts.append(about | chart.lines() | {"points": points})
    return {"product": view.name, "good_boards": len(loaded.good_conditions), "charts": charts}


@router.get("/quality/heat", response_model=CallPlaces)
def heat_map(
    store: StoreDep, products: ProductsDep, period: PeriodDep, product: str = "", label: str = ""
) -> dict[str, Any]:
    """Where the newest calls lie on one product or view; by default, the one on the line."""
    name = product or products.active
    known = products.find(name)
    product = known.view_of if known and known.view_of else name
    latest = store.boards.search(Search(product=product, recipe=name), limit=50)
    # Without a golden board, the map is drawn on a recent board, a good one if there is any.
    pictured = sorted((b for b in latest if b.image), key=lambda board: board.verdict != "pass")
    recipe = "" if name == product else name
    return {
        "product": name,
        "golden": known and known.golden,
        "board": pictured[0].to_json() if pictured else None,
        "grid": HEAT_CELLS,
        "limit": HEAT_CALLS,
        "cells": store.quality.heat(period.since, product, label, recipe, period.lot),
    }
