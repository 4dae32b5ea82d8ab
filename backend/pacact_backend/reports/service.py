"""Saving reports. Each save adds a version, and no version ever changes."""

from fastapi import HTTPException
from pydantic import TypeAdapter
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session, aliased

from pacact_backend.db.database import now
from pacact_backend.db.models import Experiment, Report, ReportVersion, User
from pacact_backend.reports.merging import Merged, merge
from pacact_backend.reports.schemas import (
    MAX_BLOCKS,
    Block,
    Content,
    ReportDetail,
    ReportItem,
    Revision,
    TextBlock,
    VersionItem,
)
from pacact_backend.web.dependencies import found

_BLOCKS = TypeAdapter(list[Block])


class EditConflictError(Exception):
    """Somebody else changed the same part of the report. Theirs is `version`."""

    def __init__(self, message: str, version: int) -> None:
        super().__init__(message)
        self.version = version


def content_of(row: Report | ReportVersion) -> Content:
    """The title and blocks that a row holds."""
    return Content(row.title, _BLOCKS.validate_python(row.blocks))


def stored_version(session: Session, report: Report, version: int) -> ReportVersion:
    """One version of a report, or a 404."""
    if row := session.get(ReportVersion, (report.id, version)):
        return row
    raise HTTPException(404, f"This report has no version {version}.")


def _editors(session: Session, report_id: int, first: int, last: int) -> list[str]:
    """Who saved the versions from `first` to `last`, in the order in which they began."""
    query = (
        select(User.name)
        .join(ReportVersion, ReportVersion.editor_id == User.id)
        .where(ReportVersion.report_id == report_id, ReportVersion.version.between(first, last))
        .group_by(User.name)
        .order_by(func.min(ReportVersion.version))
    )
    return list(session.scalars(query))


def detail(session: Session, report: Report, version: int | None = None) -> ReportDetail:
    """The report as it was at one version, by default the latest."""
    row = stored_version(session, report, report.version if version is None else version)
    return ReportDetail.model_validate(
        {
            "id": report.id,
            "title": row.title,
            "blocks": row.blocks,
            "version": row.version,
            "latest_version": report.version,
            "author": session.get_one(User, report.user_id).name,
            "editor": session.get_one(User, row.editor_id).name,
            "editors": _editors(session, report.id, 1, row.version),
            "updated_at": row.saved_at,
        }
    )


def listed(session: Session) -> list[ReportItem]:
    """Every report without its blocks, the most recently changed first."""
    author, editor = aliased(User), aliased(User)
    names = author.name.label("author"), editor.name.label("editor")
    query = (
        select(Report.id, Report.title, Report.version, Report.updated_at, *names)
        .join(author, author.id == Report.user_id)
        .join(editor, editor.id == Report.editor_id)
        .order_by(Report.updated_at.desc())
    )
    return [ReportItem.model_validate(row) for row in session.execute(query)]


def history(session: Session, report: Report) -> list[VersionItem]:
    """Every version without its blocks, the newest first."""
    facts = ReportVersion.version, ReportVersion.title, ReportVersion.saved_at, ReportVersion.restored_from
    query = (
        select(*facts, User.name.label("editor"))
        .join(User, User.id == ReportVersion.editor_id)
        .where(ReportVersion.report_id == report.id)
        .order_by(ReportVersion.version.desc())
    )
    return [VersionItem.model_validate(row) for row in session.execute(query)]


def check_experiments(session: Session, blocks: list[Block], kept: list[Block]) -> None:
    """Refuse a block whose experiments do not exist, unless it is one of those that the report has already."""
    for place, block in enumerate(blocks, 1):
        if isinstance(block, TextBlock) or block in kept:
            continue
        known = set(session.scalars(select(Experiment.id).where(Experiment.id.in_(block.experiments))))
        if missing := [number for number in block.experiments if number not in known]:
            raise HTTPException(404, f"Block {place}: there is no experiment {missing[0]}.")


def save(
    session: Session, report: Report, editor: User, content: Content, restored_from: int | None = None
) -> ReportDetail:
    """Add a version, unless it would equal the latest."""
    if len(content.blocks) > MAX_BLOCKS:
        message = f"A report holds at most {MAX_BLOCKS} blocks, and this would have {len(content.blocks)}."
        raise HTTPException(409, message)
    if report.version and content == content_of(report):
        return detail(session, report)
    report.title = content.title
    report.blocks = _BLOCKS.dump_python(content.blocks, mode="json")
    report.version += 1
    report.editor_id = editor.id
    report.updated_at = now(session)
    session.add(report)
    session.flush()
    session.add(
        ReportVersion(
            report_id=report.id,
            version=report.version,
            title=report.title,
            blocks=report.blocks,
            editor_id=editor.id,
            saved_at=report.updated_at,
            restored_from=restored_from,
        )
    )
    session.flush()
    return detail(session, report)


def _merge_with(session: Session, report: Report, mine: Content, base: int, theirs: int) -> Merged:
    if base == theirs:
        return Merged(mine, [])
    original = session.get(ReportVersion, (report.id, base))
    if original is None:  # It was replaced before versions were kept, so what changed is not known.
        return Merged(mine, ["its content"])
    return merge(content_of(original), mine, content_of(stored_version(session, report, theirs)))


def revise(session: Session, report_id: int, editor: User, given: Revision) -> ReportDetail:
    """Save an edit together with whatever others have saved since it began."""
    report = found(session, Report, report_id)
    mine, base = Content(given.title, given.blocks), given.version
    original = session.get(ReportVersion, (report.id, base))
    if original and given.overrule is not None and given.overrule < base:
        raise HTTPException(409, f"Version {given.overrule} is older than the one that was edited.")
    check_experiments(session, mine.blocks, kept=content_of(original or report).blocks)
    if given.overrule is not None:
        mine = _merge_with(session, report, mine, base, given.overrule).content
        base = given.overrule
    merged = _merge_with(session, report, mine, base, report.version)
    if merged.conflicts:
        others = _editors(session, report.id, min(base + 1, report.version), report.version)
        message = (
            f"{' and '.join(others)} changed this report while you were editing it. "
            f"You both changed {', '.join(merged.conflicts)}."
        )
        raise EditConflictError(message, report.version)
    return save(session, report, editor, merged.content)


def remove(session: Session, report: Report) -> None:
    """Delete a report with all of its versions."""
    session.execute(delete(ReportVersion).where(ReportVersion.report_id == report.id))
    session.delete(report)
