from fastapi import APIRouter
from pydantic import BaseModel

from .policy import Access, open_to
from .routing import Use

router = APIRouter(prefix="/health", tags=["health"], generate_unique_id_function=lambda route: route.name)


class Health(BaseModel):
    status: str


@router.get("/live")
@open_to(Access.PUBLIC)
async def live() -> Health:
    """Answers as soon as the process is up."""
    return Health(status="live")


@router.get("/warm")
@open_to(Access.PUBLIC)
async def warm(use: Use) -> Health:
    """Answers 200 once the kernels are loaded. Loaded models then predict even if the stores are down."""
    use.monitoring.require_warm()
    return Health(status="warm")


@router.get("/ready")
@open_to(Access.PUBLIC)
async def ready(use: Use) -> Health:
    """Answers 200 while any request would be served at full speed: warm, and with both stores answering."""
    await use.monitoring.require_ready()
    return Health(status="ready")
