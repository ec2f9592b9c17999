"""The ASGI application."""

from importlib.metadata import version

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from ..counters import Counters
from ..datasets import routes as datasets
from ..jobs import routes as jobs
from ..models import routes as models
from ..pages import routes as pages
from ..predictions import routes as predictions
from ..protocols import mlflow, model_docs, open_inference
from ..protocols.errors import refuse_path_or_method
from ..services import Services
from . import docs, health, metrics, problems, sign_in
from .front import Front
from .guard import Guard
from .policy import RouteTable


def create_app(services: Services, counters: Counters) -> ASGIApp:
    app = docs.DocumentedApp(
        title="Comitia",
        version=version("comitia"),
        description=docs.DESCRIPTION,
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for resource in (datasets, jobs, predictions, models, pages, health, metrics, sign_in, docs):
        app.include_router(resource.router)
    for face in (model_docs, open_inference, mlflow):
        app.include_router(face.router)
    problems.install(app)
    app.add_exception_handler(HTTPException, refuse_path_or_method)
    routes = RouteTable(app)
    app.state.services, app.state.routes, app.state.counters = services, routes, counters
    return Front(predictions.PredictionShortcut(app, services), routes, Guard(services.settings), counters)
