"""The size of the text in a report's PDF, as the file itself gives it."""

import io
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from pypdf import PdfReader
from pypdf.generic import ContentStream

from pacact_backend.reports import exports
from pacact_backend.reports.parts import Part
from pacact_backend.reports.schemas import FigureBlock, TableBlock, TextBlock
from pacact_engine.analysis.figures.catalog import NAMES, describe
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.spec.templates import TEMPLATES
from tests import printed


def font_sizes(reader, stream, resources, scale=1.0):
    """The size in points of each run of text, through every transformation and embedded figure."""

    def factor(matrix):
        return abs(np.linalg.det(np.array(matrix[:4], float).reshape(2, 2))) ** 0.5

    saved, font_pt, text_scale = [], 0, 1
    for operands, operator in ContentStream(stream, reader).operations:
        if operator == b"q":
            saved.append((scale, font_pt))
        elif operator == b"Q":
            scale, font_pt = saved.pop()
        elif operator == b"cm":
            scale *= factor(operands)
        elif operator in (b"BT", b"Tm"):
            text_scale = factor(operands or [1, 0, 0, 1])
        elif operator == b"Tf":
            font_pt = float(operands[1])
        elif operator in (b"Tj", b"TJ"):
            yield round(font_pt * text_scale * scale, 2)
        elif operator == b"Do" and (form := resources["/XObject"][operands[0]])["/Subtype"] == "/Form":
            inner = scale * factor(form.get("/Matrix", [1, 0, 0, 1]))
            yield from font_sizes(reader, form, form.get("/Resources", resources).get_object(), inner)


def sizes_in_report(parts):
    report = SimpleNamespace(title="Report", credit="owner", updated_at=datetime.now(UTC))
    reader = PdfReader(io.BytesIO(exports.pdf(exports.Document(report, parts, "http://localhost/reports/1"))))
    return [
        size for page in reader.pages for size in font_sizes(reader, page.get_contents(), page["/Resources"])
    ]


def figure_parts(outputs, names):
    figures = {name: figure for name in names if (figure := describe(outputs, name)).panels}
    blocks = [
        FigureBlock(kind="figure", name=name, experiments=[1], size=size)
        for name in figures
        for size in printed.SIZES_IN
    ]
    return [Part(block, number, figure=figures[block.name]) for number, block in enumerate(blocks)]


def test_figures_of_each_size_and_code_in_tables_keep_seven_points(tmp_path):
    parts = figure_parts(printed.study(tmp_path), ["force-safe"])
    parts.append(Part(TextBlock(kind="text", text="|a|\n|-|\n|`code`|")))
    sizes = sizes_in_report(parts)
    assert min(sizes) == 7.5
    assert sizes.count(7.5) > 30  # The figures' own text is among them.


@pytest.mark.slow
@pytest.mark.parametrize("template", TEMPLATES)
def test_a_report_of_all_that_a_template_gives_has_text_of_seven_points_or_more(tmp_path, template):
    outputs = printed.of_template(tmp_path, template)
    parts = figure_parts(outputs, NAMES)
    for name, make in TABLES.items():
        if (table := make(outputs, None)).rows:
            parts.append(Part(TableBlock(kind="table", name=name, experiments=[1]), table=table))
    assert min(sizes_in_report(parts)) >= 7
