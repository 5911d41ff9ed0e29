"""The station's web application."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from agent.learning.service import Learning
from agent.learning.web.routes import model_router
from agent.station import Station
from agent.web.boards import reinspection
from agent.web.boards import routes as boards
from agent.web.changes import routes as changes
from agent.web.gallery import routes as gallery
from agent.web.label import names
from agent.web.label import routes as label
from agent.web.line import controls, inspecting
from agent.web.line import routes as line
from agent.web.products import changeover, files, geometry, panel, proving, qualification, teaching
from agent.web.products import routes as products
from agent.web.quality import routes as quality
from agent.web.record import routes as record
from boards.errors import DataError
from service.web import Page, add_page, create_app

_HERE = Path(__file__).parent
_PAGES = {
    "line": Page("/", "Line"),
    "label": Page("/label", "Label", "technician"),
    "gallery": Page("/gallery", "Gallery", "technician"),
    "boards": Page("/boards", "Boards"),
    "quality": Page("/quality", "Quality"),
    "products": Page("/products", "Products", "technician"),
    "changes": Page("/changes", "Changes"),
}
_ROUTES = (
    *(line, controls, inspecting, boards, reinspection, record, label, names, gallery, quality),
    *(products, teaching, proving, changeover, panel, geometry, files, qualification, changes),
)


def station_app(station: Station, learning: Learning) -> FastAPI:
    """Build the application with all of the station's pages and routes."""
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
    app.state.presence = label.Presence()
    for module in _ROUTES:
        app.include_router(module.router, prefix="/api")
    app.include_router(model_router(learning))
    paths = {folder: page.path for folder, page in _PAGES.items()} | {"record": "/record"}
    for folder, path in paths.items():
        add_page(app.router, path, _HERE / folder / f"{folder}.html", _HERE / "common")
    for folder in [*paths, "common"]:
        app.mount(f"/static/{folder}", StaticFiles(directory=_HERE / folder / "static"))
    app.add_exception_handler(DataError, _explain)
    return app


def _explain(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 422)
