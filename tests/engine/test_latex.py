"""LaTeX tables, compiled for real. These need Debian's texlive-latex-base and texlive-latex-recommended."""

import re
import subprocess

import pytest
from pypdf import PdfReader

from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.analysis.tables.description import Column, Table
from pacact_engine.analysis.tables.export import export
from pacact_engine.spec.templates import TEMPLATES
from tests import printed

pytestmark = pytest.mark.slow

PAPER = r"""\documentclass[twocolumn]{article}
\usepackage[textwidth=7in, textheight=9in]{geometry}
\usepackage{booktabs}
\begin{document}
Text.
%s
\end{document}
"""


def compiled(folder, sources):
    """What LaTeX finds too wide or too tall, and the text of the pages without its spaces."""
    (folder / "paper.tex").write_text(PAPER % "\\clearpage\n".join(sources))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    text = "".join(page.extract_text() for page in PdfReader(folder / "paper.pdf").pages)
    return re.findall(r"Overfull.*|.*Float too large.*", done.stdout), "".join(text.split())


@pytest.mark.parametrize("task", ["contour", "square"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_every_table_of_every_template_fits_seven_inches(tmp_path, template, task):
    outputs = printed.of_template(tmp_path, template, task)
    tables = [table for make in TABLES.values() if (table := make(outputs, None)).rows]
    overfull, text = compiled(tmp_path, [export(table, "tex").decode() for table in tables])
    assert overfull == []
    numbers = {
        number for table in tables for row in table.texts for number in re.findall(r"\d+\.\d+", " ".join(row))
    }
    assert {number for number in numbers if number not in text} == set()


def test_long_words_signs_and_many_columns_fit_too(tmp_path):
    labels = [
        "W" * 100,
        "<b>a_b \N{ROBOT FACE} & 50% $x$ #1 | *~^\\{}*",
        "[1] pac-act posttrain.gamma=0.9 posttrain.gae_lambda=1",
    ]
    columns = [Column("Variant"), *(Column(f"Measurement {index}") for index in range(24))]
    rows = [[label, *(1000.5 + index for index in range(24))] for label in labels * 20]
    overfull, text = compiled(tmp_path, [export(Table("Wide", columns, rows), "tex").decode()])
    assert overfull == []
    assert text.count("1000.5") == text.count("1023.5") == 60


def test_the_check_finds_a_table_that_is_too_wide(tmp_path):
    overfull, _ = compiled(tmp_path, [r"\begin{table*}\rule{7.1in}{1pt}\end{table*}"])
    assert len(overfull) == 1
