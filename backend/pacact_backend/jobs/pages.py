"""The queue's page."""

from fastapi import APIRouter, Request, Response

from pacact_backend.jobs.routes import queue
from pacact_backend.web.dependencies import Services
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


@router.get("/queue")
@router.get("/queue/live")
def queue_page(request: Request, services: Services) -> Response:
    template = "queue_live.html" if request.url.path.endswith("/live") else "queue.html"
    return render(request, template, queue=queue(services))
