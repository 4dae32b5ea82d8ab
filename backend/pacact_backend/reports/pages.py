"""The pages of reports."""

from fastapi import APIRouter, Request, Response

from pacact_backend.reports import exports, routes
from pacact_backend.web.dependencies import Services
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import render
from pacact_engine.analysis.figures.catalog import NAMES
from pacact_engine.analysis.tables.catalog import TABLES

router = APIRouter(prefix="/reports", include_in_schema=False)


@router.get("")
def reports(request: Request, services: Services) -> Response:
    return render(request, "reports.html", reports=routes.list_reports(services))


@router.get("/{report_id}")
def report(request: Request, services: Services, report_id: Id) -> Response:
    found = routes.show(services, report_id)
    return render(request, "report.html", report=found, parts=exports.resolved(services, found))


@router.get("/{report_id}/edit")
def editor(request: Request, services: Services, report_id: Id) -> Response:
    names = {"figure": NAMES, "table": list(TABLES)}
    return render(request, "report_editor.html", report=routes.show(services, report_id), names=names)
