"""The ASGI application."""

from collections.abc import Callable
from importlib.metadata import version

from starlette.types import ASGIApp

from ..datasets import routes as datasets
from ..jobs import routes as jobs
from ..models import routes as models
from ..pages import routes as pages
from ..predictions import routes as predictions
from ..services import Services
from . import docs, problems
from .health import health_router


def create_app(services: Services, is_ready: Callable[[], bool]) -> ASGIApp:
    """Middleware that must see every request wraps the result, because the shortcut bypasses FastAPI's."""
    app = docs.DocumentedApp(
        title="Comitia",
        version=version("comitia"),
        description=docs.DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services
    for router in (datasets.router, jobs.router, predictions.router, models.router, health_router(is_ready)):
        app.include_router(router)
    app.include_router(pages.router)
    problems.install(app)
    docs.install(app)
    return predictions.PredictionShortcut(app, services)
