"""The station's web application."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import iter_route_contexts
from fastapi.staticfiles import StaticFiles

from agent.station import Station
from agent.web import (
    boards,
    inspecting,
    labelling,
    operator,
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
    "boards": Page("/boards", "Boards"),
    "quality": Page("/quality", "Quality"),
    "products": Page("/products", "Products", "technician"),
}


def station_app(station: Station, learning: APIRouter) -> FastAPI:
    """All pages and routes. Each route takes its parts from `agent.web.dependencies`."""
    pages = list(_PAGES.values())
    if any(route.path == "/model" for route in iter_route_contexts(learning.routes)):
        pages.append(Page("/model", "Model"))
    config = station.config
    app = create_app(
        config.name,
        config.web,
        config.state_dir,
        pages=pages,
        registry=station.metrics.registry,
        healthy=station.pipeline.loop.problem,
    )
    app.state.station = station
    app.state.presence = labelling.Presence()
    modules = (operator, inspecting, boards, labelling, quality, products, teaching, qualification)
    for module in modules:
        app.include_router(module.router, prefix="/api")
    app.include_router(learning)
    for template, page in _PAGES.items():
        add_page(app.router, page.path, _HERE / "templates" / f"{template}.html")
    app.mount("/static/station", StaticFiles(directory=_HERE / "static"))
    app.add_exception_handler(DataError, _explain)
    return app


def _explain(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 422)
