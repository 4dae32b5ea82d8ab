"""The HTTP API of reports."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.auth.access import Me, require_author
from pacact_backend.db.database import now
from pacact_backend.db.models import Experiment, Report, User
from pacact_backend.reports import exports
from pacact_backend.reports.schemas import (
    MAX_BLOCKS,
    Block,
    Draft,
    ReportDetail,
    ReportItem,
    Revision,
    TextBlock,
)
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.downloads import attachment, zip_response
from pacact_backend.web.schemas import Id

router = APIRouter(prefix="/reports", tags=["reports"])


def _detail(session: Session, report: Report) -> ReportDetail:
    people = {"author": report.user_id, "editor": report.editor_id}
    return ReportDetail.model_validate(
        vars(report) | {key: session.get_one(User, n).name for key, n in people.items()}
    )


def _save(session: Session, report: Report, user: User, title: str, blocks: list[Block]) -> ReportDetail:
    for number in {n for block in blocks if not isinstance(block, TextBlock) for n in block.experiments}:
        found(session, Experiment, number)
    report.title, report.blocks = title, [block.model_dump(mode="json") for block in blocks]
    report.version, report.editor_id, report.updated_at = report.version + 1, user.id, now(session)
    session.add(report)
    session.flush()
    return _detail(session, report)


@router.get("")
def list_reports(services: Services) -> list[ReportItem]:
    """The most recently changed first."""
    with services.database.read() as session:
        reports = session.scalars(select(Report).order_by(Report.updated_at.desc())).all()
        return [_detail(session, report) for report in reports]


@router.post("", status_code=201)
def create(services: Services, user: Me, given: Draft) -> ReportDetail:
    with services.database.write() as session:
        return _save(session, Report(user_id=user.id, version=0), user, given.title, given.blocks)


@router.get("/{report_id}")
def show(services: Services, report_id: Id) -> ReportDetail:
    with services.database.read() as session:
        return _detail(session, found(session, Report, report_id))


@router.put("/{report_id}")
def revise(services: Services, user: Me, report_id: Id, given: Revision) -> ReportDetail:
    with services.database.write() as session:
        report = found(session, Report, report_id)
        if report.version != given.version:
            raise HTTPException(
                409, f"{_detail(session, report).editor} changed this report while you were editing it."
            )
        return _save(session, report, user, given.title, given.blocks)


@router.post("/{report_id}/blocks")
def append(services: Services, user: Me, report_id: Id, block: Block) -> ReportDetail:
    """Add one block at the end."""
    with services.database.write() as session:
        report = found(session, Report, report_id)
        if len(report.blocks) >= MAX_BLOCKS:
            raise HTTPException(409, f"A report holds at most {MAX_BLOCKS} blocks.")
        return _save(session, report, user, report.title, [*_detail(session, report).blocks, block])


@router.delete("/{report_id}", status_code=204)
def remove(services: Services, user: Me, report_id: Id) -> None:
    with services.database.write() as session:
        report = found(session, Report, report_id)
        require_author(user, report.user_id)
        session.delete(report)


@router.get("/{report_id}/export.{extension}")
def export(services: Services, report_id: Id, extension: Literal["pdf", "html", "zip"]) -> Response:
    """A PDF; one HTML file that works offline; or a zip of both, with the figures, their data and the specs."""
    report = show(services, report_id)
    parts = exports.resolved(services, report)
    if extension == "zip":
        return zip_response(report.title, list(exports.entries(services, report, parts)))
    content = exports.pdf(report, parts) if extension == "pdf" else exports.html(report, parts)
    media_type = "application/pdf" if extension == "pdf" else "text/html"
    return Response(content, media_type=media_type, headers=attachment(report.title, extension))
