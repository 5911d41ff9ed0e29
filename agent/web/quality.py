"""The figures of the quality page."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query

from agent.store.quality import HEAT_CALLS, HEAT_CELLS, SLOT_SECONDS, slot_of
from agent.store.search import Search
from agent.web.dependencies import ModelDep, ProductsDep, StoreDep

router = APIRouter(tags=["quality"])

Hours = Annotated[int, Query(ge=1, le=24 * 366)]

_POINTS = 48


@router.get("/quality")
def quality(
    store: StoreDep, model: ModelDep, hours: Hours = 24, product: str = ""
) -> dict[str, Any]:
    """Yield over time, defects by class, and each model's errors as technicians found them."""
    now, figures = time.time(), store.quality
    since = slot_of(now - hours * 3600)
    step = max(1, hours * 3600 // _POINTS // SLOT_SECONDS) * SLOT_SECONDS
    return {
        "since": since,
        "until": now,
        "step": step,
        "over_time": figures.over_time(since, step, product),
        "pareto": figures.pareto(since, product),
        "models": figures.by_model(since, product),
        "live_model": model.folder.manifest.id,
    }


@router.get("/quality/heat")
def heat_map(
    store: StoreDep, products: ProductsDep, hours: Hours = 24, product: str = "", label: str = ""
) -> dict[str, Any]:
    """Where the newest calls lie on one product; by default, the one on the line."""
    product = product or products.active
    latest = store.boards.search(Search(product=product), limit=50)
    # Without a golden board, the map is drawn on a recent board, a good one if there is any.
    pictured = sorted((b for b in latest if b.image), key=lambda board: board.verdict != "pass")
    known = products.find(product)
    return {
        "product": product,
        "golden": known and known.golden,
        "board": pictured[0].to_json() if pictured else None,
        "grid": HEAT_CELLS,
        "limit": HEAT_CALLS,
        "cells": store.quality.heat(time.time() - hours * 3600, product, label),
    }
