"""A report with its figures and tables drawn, as files."""

import base64
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml
from markdown_it.tree import SyntaxTreeNode

from pacact_backend.reports.schemas import Block, FigureBlock, ReportDetail, TextBlock
from pacact_backend.results.service import load_outputs, load_selection
from pacact_backend.web import markdown
from pacact_backend.web.dependencies import Parts
from pacact_backend.web.downloads import Entry
from pacact_backend.web.templates import FRONTEND, fill
from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures import export as figures
from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.tables import export as tables
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.analysis.tables.description import Table


@dataclass
class Part:
    block: Block
    number: int = 0
    """Among the figures, or among the tables."""
    figure: Figure | None = None
    table: Table | None = None
    _files: dict[str, bytes] = field(default_factory=dict)

    @property
    def caption(self) -> str:
        assert not isinstance(self.block, TextBlock)
        text = self.block.caption or (self.table.title if self.table else "")
        return f"{self.block.kind.title()} {self.number}. {text}".strip()

    @property
    def drawn(self) -> bool:
        return bool(self.figure and self.figure.panels)

    def files(self, *extensions: str) -> dict[str, bytes]:
        """Of a figure that has data."""
        assert self.figure and isinstance(self.block, FigureBlock)
        self._files |= figures.export_all(self.figure, set(extensions) - set(self._files), self.block.size)
        return self._files

    def source(self, offline: bool) -> str:
        """The figure's address. A page gets a link, so that it need not wait for the drawing."""
        block = self.block
        assert isinstance(block, FigureBlock)
        if offline:
            return f"data:image/svg+xml;base64,{base64.b64encode(self.files('svg')['svg']).decode()}"
        view = block.model_dump(exclude={"kind", "name", "caption"}, exclude_none=True) | {
            "labels": json.dumps(block.labels)
        }
        return f"/api/v1/compare/figures/{block.name}.svg?{urlencode(view, doseq=True)}"


def resolved(services: Parts, report: ReportDetail) -> list[Part]:
    load, parts = cache(lambda numbers: load_selection(services, numbers)), list[Part]()
    for block in report.blocks:
        part = Part(block, 1 + sum(one.block.kind == block.kind for one in parts))
        if isinstance(block, FigureBlock):
            whole = catalog.describe(load(tuple(block.experiments)), block.name, block.seed, block.condition)
            part.figure = figures.edited(whole, block.labels, block.panels)
        elif not isinstance(block, TextBlock):
            part.table = TABLES[block.name](load(tuple(block.experiments)), block.baseline)
        parts.append(part)
    return parts


def html(report: ReportDetail, parts: list[Part]) -> bytes:
    from pacact_engine.analysis.figures.fonts import font_faces  # matplotlib is slow to load

    texts = [report.model_dump_json(), *(str(part.table.json()) for part in parts if part.table)]
    fonts = font_faces("".join(character for character in "".join(texts) if not character.isascii()))
    style = (FRONTEND / "static/css/report.css").read_text() + fonts
    return fill("report_export.html", report=report, parts=parts, style=style, offline=True).encode()


def _plain(node: SyntaxTreeNode) -> dict[str, Any]:
    token = {} if node.is_root else {"tag": node.tag, "text": node.content, "attributes": node.attrs}
    return {"type": node.type, "children": [_plain(child) for child in node.children], **token}


def pdf(report: ReportDetail, parts: list[Part]) -> bytes:
    """The template reads users' text from JSON, so none of it is ever parsed as typst."""
    import typst

    from pacact_engine.analysis.figures.fonts import FOLDERS

    with tempfile.TemporaryDirectory() as name:
        folder, blocks = Path(name), list[dict[str, Any]]()
        for part in parts:
            if isinstance(part.block, TextBlock):
                blocks.append({"text": _plain(markdown.to_tree(part.block.text))})
            elif part.table:
                blocks.append({"table": part.table.json(), "caption": part.caption})
            else:
                path = f"figure-{part.number}.pdf" if part.drawn else None
                if path:
                    (folder / path).write_bytes(part.files("pdf")["pdf"])
                narrow = getattr(part.block, "size", "") == "one-column"
                blocks.append({"figure": path, "narrow": narrow, "caption": part.caption})
        byline = f"{report.author}, {report.updated_at:%d %B %Y}"
        (folder / "report.json").write_text(
            json.dumps({"title": report.title, "byline": byline, "blocks": blocks})
        )
        (folder / "report.typ").write_bytes((FRONTEND / "templates/report.typ").read_bytes())
        return typst.compile(
            str(folder / "report.typ"), font_paths=list(map(str, FOLDERS)), ignore_system_fonts=True
        )


def entries(services: Parts, report: ReportDetail, parts: list[Part]) -> Iterator[Entry]:
    numbers = set[int]()
    for part in parts:
        if not isinstance(block := part.block, TextBlock):
            numbers.update(block.experiments)
            files = part.files(*figures.MEDIA_TYPES) if part.drawn else {}
            if part.table:
                files = {extension: tables.export(part.table, extension) for extension in tables.MEDIA_TYPES}
            for extension, content in files.items():
                yield f"{block.kind}s/{part.number}-{block.name}.{extension}", content
    yield "report.pdf", pdf(report, parts)
    yield "report.html", html(report, parts)
    yield "report.json", report.model_dump_json(indent=2).encode()
    for number in sorted(numbers):
        outputs = load_outputs(services, number)
        yield (
            f"specs/{number}.yaml",
            yaml.safe_dump(outputs.spec, sort_keys=False, allow_unicode=True).encode(),
        )
        yield f"summaries/{number}.json", json.dumps(outputs.summary(), indent=2).encode()
