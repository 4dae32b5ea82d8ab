"""A report with its figures and tables drawn, as files."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from markdown_it.tree import SyntaxTreeNode

from pacact_backend.reports.parts import Part
from pacact_backend.reports.schemas import FigureBlock, ReportDetail, TextBlock
from pacact_backend.results.service import load_outputs
from pacact_backend.web import markdown
from pacact_backend.web.dependencies import Parts
from pacact_backend.web.downloads import Entry
from pacact_backend.web.templates import FRONTEND, fill
from pacact_engine.analysis.figures import export as figures
from pacact_engine.analysis.tables import export as tables


@dataclass(frozen=True)
class Document:
    """What every export is made from."""

    report: ReportDetail
    parts: list[Part]
    address: str
    """Of the report's page. A link such as /experiments/3 is completed from it, so that it works in a file."""


def html(document: Document) -> bytes:
    """One file that holds its figures, its style and the glyphs of its text."""
    from pacact_engine.analysis.figures.fonts import font_faces  # matplotlib is slow to load

    body = fill(
        "report_body.html", report=document.report, parts=document.parts, exported_from=document.address
    )
    fonts = font_faces("".join(character for character in set(body) if not character.isascii()))
    style = (FRONTEND / "static/css/report.css").read_text() + fonts
    return fill("report_export.html", title=document.report.title, body=body, style=style).encode()


def _plain(node: SyntaxTreeNode) -> dict[str, Any]:
    token = {} if node.is_root else {"tag": node.tag, "text": node.content, "attributes": node.attrs}
    return {"type": node.type, "children": [_plain(child) for child in node.children], **token}


def _for_typst(part: Part, address: str, folder: Path) -> dict[str, Any]:
    """A part as report.typ reads it. A figure's file is written into the folder."""
    if isinstance(part.block, TextBlock):
        return {"text": _plain(markdown.to_tree(part.block.text, address))}
    if part.table:
        return {"table": part.table.json(), "caption": part.caption}
    if part.figure and isinstance(part.block, FigureBlock):
        name = f"figure-{part.number}.pdf"
        # A slide that was shrunk to the page's width would have text of under 7 pt.
        is_slide = part.block.size == "slide"
        drawn = figures.export(part.figure, "pdf", "two-column") if is_slide else part.files("pdf")["pdf"]
        (folder / name).write_bytes(drawn)
        return {"figure": name, "narrow": part.block.size == "one-column", "caption": part.caption}
    return {"reason": part.reason, "caption": part.caption}


def pdf(document: Document) -> bytes:
    """The template reads users' text from JSON, so none of it is ever parsed as typst."""
    import typst

    from pacact_engine.analysis.figures.fonts import FOLDERS

    report = document.report
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        content = {
            "title": report.title,
            "byline": f"{report.credit}, {report.updated_at:%d %B %Y}",
            "blocks": [_for_typst(part, document.address, folder) for part in document.parts],
        }
        (folder / "report.json").write_text(json.dumps(content))
        (folder / "report.typ").write_bytes((FRONTEND / "templates/report.typ").read_bytes())
        return typst.compile(
            str(folder / "report.typ"), font_paths=list(map(str, FOLDERS)), ignore_system_fonts=True
        )


def _files_of(part: Part) -> dict[str, bytes]:
    if part.table:
        return {extension: tables.export(part.table, extension) for extension in tables.MEDIA_TYPES}
    return part.files(*figures.MEDIA_TYPES)


def entries(services: Parts, document: Document) -> Iterator[Entry]:
    """The zip: each figure and table in every format, the PDF and the HTML, and the specs behind them."""
    numbers = set[int]()
    for part in document.parts:
        block = part.block
        if isinstance(block, TextBlock) or part.reason:
            continue
        numbers.update(block.experiments)
        for extension, content in _files_of(part).items():
            yield f"{block.kind}s/{part.number}-{block.name}.{extension}", content
    yield "report.pdf", pdf(document)
    yield "report.html", html(document)
    yield "report.json", document.report.model_dump_json(indent=2).encode()
    for number in sorted(numbers):
        outputs = load_outputs(services, number)
        spec = yaml.safe_dump(outputs.spec, sort_keys=False, allow_unicode=True)
        yield f"specs/{number}.yaml", spec.encode()
        yield f"summaries/{number}.json", json.dumps(outputs.summary(), indent=2).encode()
