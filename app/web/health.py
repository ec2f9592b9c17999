from collections.abc import Callable

from fastapi import APIRouter
from pydantic import BaseModel

from ..errors import Unavailable


class Health(BaseModel):
    status: str


def health_router(is_ready: Callable[[], bool]) -> APIRouter:
    router = APIRouter(
        prefix="/health", tags=["health"], generate_unique_id_function=lambda route: route.name
    )

    @router.get("/live")
    async def live() -> Health:
        """Answers as soon as the process is up."""
        return Health(status="live")

    @router.get("/ready")
    async def ready() -> Health:
        """Answers 200 once the kernels are warm, so that a request would be served at full speed."""
        if not is_ready():
            raise Unavailable("not_ready", "The server is warming up; a first start takes up to a minute.")
        return Health(status="ready")

    return router
