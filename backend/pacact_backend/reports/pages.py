"""The pages of reports."""

from fastapi import APIRouter, Request, Response

from pacact_backend.auth.access import Me, require_member
from pacact_backend.reports import parts, routes
from pacact_backend.reports.schemas import MAX_BLOCKS
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import MAX_TEXT, Id
from pacact_backend.web.templates import render
from pacact_engine.analysis.figures.catalog import NAMES
from pacact_engine.analysis.tables.catalog import TABLES

router = APIRouter(prefix="/reports", include_in_schema=False)


@router.get("")
def reports(request: Request, services: Services) -> Response:
    """The list of reports."""
    return render(request, "reports.html", reports=routes.list_reports(services))


@router.get("/{report_id}")
def report(request: Request, services: Services, report_id: Id, version: Id | None = None) -> Response:
    """A report, as it is or as it was."""
    shown = routes.show(services, report_id, version)
    return render(
        request, "report.html", report=shown, parts=parts.resolved(services, shown.blocks), exported_from=None
    )


@router.get("/{report_id}/history")
def history(request: Request, services: Services, report_id: Id) -> Response:
    """Every version of a report, with its editor."""
    versions = routes.versions(services, report_id)
    return render(request, "report_history.html", report_id=report_id, versions=versions)


@router.get("/{report_id}/edit")
def editor(request: Request, services: Services, user: Me, report_id: Id) -> Response:
    """The editor, for members."""
    require_member(user)
    settings = {
        "names": {"figure": NAMES, "table": list(TABLES)},
        "maxBlocks": MAX_BLOCKS,
        "maxText": MAX_TEXT,
    }
    return render(request, "report_editor.html", report=routes.show(services, report_id), settings=settings)
