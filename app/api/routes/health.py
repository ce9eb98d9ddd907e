"""For load balancers and Prometheus."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from app.api.access import TheInstallation, TheRuntime, role
from app.domain.access import Role
from app.services.shared import metrics

router = APIRouter(tags=["Health"])


class Alive(BaseModel):
    status: str = "ok"


class Ready(Alive):
    model_version: str


@router.get("/health/live")
async def live() -> Alive:
    return Alive()


@router.get("/health/ready")
def ready(runtime: TheRuntime) -> Ready:
    """503 until there is a model to score with and a database that takes writes."""
    runtime.live.database.require_writable()
    runtime.live.refresh()
    return Ready(model_version=runtime.checkout.serving().model.version)


@router.get("/metrics", dependencies=[role(Role.MONITOR)], response_class=PlainTextResponse)
def get_metrics(installation: TheInstallation) -> Response:
    return Response(metrics.exposition(installation), media_type=CONTENT_TYPE_LATEST)
