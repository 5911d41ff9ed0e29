"""The station's web application."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from agent.learning.service import Learning
from agent.station import Station
from agent.web import (
    boards,
    changes,
    evidence,
    gallery,
    inspecting,
    labelling,
    layout,
    line,
    names,
    operator,
    product_files,
    products,
    qualification,
    quality,
    teaching,
)
from boards.errors import DataError
from service.web import Page, add_page, create_app

_HERE = Path(__file__).parent
_PAGES = {
    "operator": Page("/", "Line"),
    "labelling": Page("/label", "Label", "technician"),
    "gallery": Page("/gallery", "Gallery", "technician"),
    "boards": Page("/boards", "Boards"),
    "quality": Page("/quality", "Quality"),
    "products": Page("/products", "Products", "technician"),
    "changes": Page("/changes", "Changes"),
}
_ROUTES = (
    *(operator, line, inspecting, boards, evidence, labelling, names, gallery, quality),
    *(products, teaching, layout, product_files, qualification, changes),
)


def station_app(station: Station, learning: Learning) -> FastAPI:
    """All pages and routes. Each route takes its parts from `agent.web.dependencies`."""
    pages = [*_PAGES.values(), Page("/model", "Model")]
    config = station.config
    app = create_app(
        config.name,
        config.web,
        config.state_dir,
        pages=pages,
        registry=station.metrics.registry,
        healthy=station.pipeline.loop.problem,
    )
    app.state.station, app.state.learning = station, learning
    app.state.presence = labelling.Presence()
    for module in _ROUTES:
        app.include_router(module.router, prefix="/api")
    app.include_router(learning.router)
    for template, page in _PAGES.items():
        add_page(app.router, page.path, _HERE / "templates" / f"{template}.html")
    add_page(app.router, "/record", _HERE / "templates" / "record.html")
    app.mount("/static/station", StaticFiles(directory=_HERE / "static"))
    app.add_exception_handler(DataError, _explain)
    return app


def _explain(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 422)
