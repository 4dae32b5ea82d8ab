"""The HTTP API of reports."""

from collections.abc import Callable, Coroutine
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from pacact_backend.auth.access import Me, check_before_reading, require_author
from pacact_backend.db.models import Report
from pacact_backend.reports import exports, parts, service
from pacact_backend.reports.schemas import (
    Block,
    BlockChoices,
    Conflict,
    Content,
    Draft,
    ReportDetail,
    ReportItem,
    ResultBlock,
    Revision,
    VersionItem,
)
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.downloads import attachment, zip_response
from pacact_backend.web.schemas import Id


class _LargeBodyRoute(APIRoute):
    """A report may be far larger than other requests, and FastAPI reads a body before it runs any dependency."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_if_allowed(request: Request) -> Response:
            await check_before_reading(request)
            return await handle(request)

        return handle_if_allowed


router = APIRouter(prefix="/reports", tags=["reports"], route_class=_LargeBodyRoute)


@router.get("")
def list_reports(services: Services) -> list[ReportItem]:
    """The most recently changed first."""
    with services.database.read() as session:
        return service.listed(session)


@router.post("", status_code=201)
def create(services: Services, user: Me, given: Draft) -> ReportDetail:
    """Start a report. Any member may edit it."""
    with services.database.write() as session:
        service.check_experiments(session, given.blocks, kept=[])
        report = Report(user_id=user.id, version=0)
        return service.save(session, report, user, Content(given.title, given.blocks))


@router.post("/choices")
def choices(services: Services, block: ResultBlock) -> BlockChoices:
    """What a figure or a table could be set to, and why it is empty, if it is. Nothing is saved."""
    return parts.choices(services, block)


@router.get("/{report_id}")
def show(services: Services, report_id: Id, version: Id | None = None) -> ReportDetail:
    """The latest version, or the one that is asked for."""
    with services.database.read() as session:
        return service.detail(session, found(session, Report, report_id), version)


@router.put("/{report_id}", response_model=ReportDetail, responses={409: {"model": Conflict}})
def revise(services: Services, user: Me, report_id: Id, given: Revision) -> ReportDetail | Response:
    """Save an edit. It is merged with what others have saved since, unless both changed the same thing."""
    try:
        with services.database.write() as session:
            return service.revise(session, report_id, user, given)
    except service.EditConflictError as error:
        return JSONResponse(Conflict(detail=str(error), version=error.version).model_dump(), 409)


@router.post("/{report_id}/blocks")
def append(services: Services, user: Me, report_id: Id, block: Block) -> ReportDetail:
    """Add one block at the end."""
    with services.database.write() as session:
        report = found(session, Report, report_id)
        latest = service.content_of(report)
        blocks = [*latest.blocks, block]
        service.check_experiments(session, blocks, kept=latest.blocks)
        return service.save(session, report, user, Content(latest.title, blocks))


@router.delete("/{report_id}", status_code=204)
def remove(services: Services, user: Me, report_id: Id) -> None:
    """For its author or an admin: delete a report with all of its versions."""
    with services.database.write() as session:
        report = found(session, Report, report_id)
        require_author(user, report.user_id)
        service.remove(session, report)


@router.get("/{report_id}/versions")
def versions(services: Services, report_id: Id) -> list[VersionItem]:
    """Every save, the newest first."""
    with services.database.read() as session:
        return service.history(session, found(session, Report, report_id))


@router.post("/{report_id}/versions/{version}/restore")
def restore(services: Services, user: Me, report_id: Id, version: Id) -> ReportDetail:
    """Save an earlier version again as the latest. Those in between stay."""
    with services.database.write() as session:
        report = found(session, Report, report_id)
        earlier = service.content_of(service.stored_version(session, report, version))
        return service.save(session, report, user, earlier, restored_from=version)


@router.get("/{report_id}/figures/{number}.svg")
def figure(services: Services, report_id: Id, number: Id, version: Id | None = None) -> Response:
    """One figure as the report shows it. They are counted from 1."""
    blocks = [block for block in show(services, report_id, version).blocks if block.kind == "figure"]
    if not 1 <= number <= len(blocks):
        raise HTTPException(404, f"This report has no figure {number}.")
    (part,) = parts.resolved(services, [blocks[number - 1]])
    if part.reason:
        raise HTTPException(404, part.reason)
    return Response(part.files("svg")["svg"], media_type="image/svg+xml")


@router.get("/{report_id}/export.{extension}")
def export(
    request: Request,
    services: Services,
    report_id: Id,
    extension: Literal["pdf", "html", "zip"],
    version: Id | None = None,
) -> Response:
    """A PDF; one HTML file that works offline; or a zip of both, with the figures, their data and the specs."""
    report = show(services, report_id, version)
    address = f"{request.base_url}reports/{report.id}"
    document = exports.Document(report, parts.resolved(services, report.blocks), address)
    if extension == "zip":
        return zip_response(report.title, list(exports.entries(services, document)))
    content = exports.pdf(document) if extension == "pdf" else exports.html(document)
    media_type = "application/pdf" if extension == "pdf" else "text/html"
    return Response(content, media_type=media_type, headers=attachment(report.title, extension))
