"""Comparing experiments: what is merged, what is paired, and the tables and figures of it."""

import base64
import csv
import io
import re

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from markdown_it import MarkdownIt
from PIL import Image
from pypdf import PdfReader

from pacact_engine.analysis.browsing import EpisodeQuery, browse
from pacact_engine.analysis.figures import bands, paths
from pacact_engine.analysis.figures.catalog import NAMES, describe
from pacact_engine.analysis.figures.description import Axis, Figure, Panel, Series
from pacact_engine.analysis.figures.export import edited, export
from pacact_engine.analysis.outputs import Curve
from pacact_engine.analysis.tables import export as tables
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES
from tests import made_up

LABEL = "<b>a_b & 50% $x$ #1 | *힘*"
CONDITIONS = {"conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 1}]}


def outcome(run):
    gain = {22: 2, 32: 3, 42: 3}[run.seed] * (run.method == "pac-act")
    return {"successes": 6 + gain, "steps": 40 - 5 * gain, "peak_n": 55}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    methods = ["act", {"method": "pac-act", "label": LABEL}]
    raw = {
        "seeds": [22, 32],
        "sweep": {"demos.episodes": [10, 50]},
        "evaluation": CONDITIONS,
        "methods": methods,
    }
    return made_up.outputs(tmp_path_factory.mktemp("study"), outcome, **raw)


def test_only_the_settings_that_differ_are_listed(study):
    assert {row[0] for row in TABLES["settings"](study, None).rows} == {"stages", "demos.episodes"}


@pytest.mark.parametrize("name", [name for name in NAMES if name != "predicted-actions"])
def test_every_figure_draws_with_the_users_label(study, name):
    figure = describe(study, name)
    assert "힘" in PdfReader(io.BytesIO(export(figure, "pdf"))).pages[0].extract_text()
    assert LABEL in export(figure, "csv").decode()


def test_data_scaling_has_a_line_for_each_method(study):
    lines = describe(study, "data-scaling").panels[0].series
    assert [(one.label, one.x.tolist(), one.y.tolist()) for one in lines] == [
        ("act", [10, 50], [60, 60]),
        (LABEL, [10, 50], [85, 85]),
    ]


def test_the_heat_map_has_a_cell_for_each_condition_and_variant(study):
    assert describe(study, "disturbances").panels[0].heat.values == [[60, 60, 85, 85], [50, 50, 75, 75]]


def test_the_tail_gives_the_share_at_or_above_each_force(study):
    series = describe(study, "force-tail").panels[1].series[0]
    assert series.y[series.x == 60] == pytest.approx(100 * 5 / sum(range(40, 50)))


def test_a_band_spans_the_seeds_and_keeps_a_spike_that_only_one_logged():
    one, other = (
        Curve(np.array([0.0, 10]), np.array([0.0, 10])),
        Curve(np.array([0.0, 4, 12]), np.array([2.0, 90, 2])),
    )
    series = bands.over_seeds("a", "#000000", [one, other])
    np.testing.assert_allclose([series.x, series.low, series.high], [[0, 4, 10], [0, 4, 10], [2, 90, 24]])


def test_sampling_by_arc_length_evens_out_the_speed():
    time = np.linspace(0, 1, 200)
    path = {"x_mm": 40 * time**3, "y_mm": 0 * time, "z_mm": 0 * time, "peak_force_n": 1 + 0 * time}
    np.testing.assert_allclose(paths.by_arc_length(path, 0.5)[0], np.arange(41), atol=1e-9)


def test_episodes_are_filtered_sorted_and_paged(study):
    query = EpisodeQuery(
        variant="act demos.episodes=10", condition="nominal", end_reason="time-out", min_peak_n=62, size=4
    )
    found = browse(study, query)
    assert (found["total"], found["pages"]) == (6, 2)
    assert [one["max_peak_force_n"] for one in found["items"]] == [64, 64, 63, 63]


@pytest.mark.parametrize(("size", "width_in"), [("one-column", 3.4), ("two-column", 7), ("slide", 13.333)])
def test_an_export_has_its_size_its_new_labels_and_its_fonts(study, size, width_in):
    figure = edited(describe(study, "success"), {"Success (%)": "성공 $n$", "Task": ""}, panels=[0])
    page = PdfReader(io.BytesIO(export(figure, "pdf", size))).pages[0]
    assert page.mediabox.width / 72 == pytest.approx(width_in, abs=0.01)
    assert "성공 $n$" in page.extract_text()
    assert "Force-safe" not in page.extract_text()
    for font in page["/Resources"]["/Font"].values():
        assert "/FontFile2" in font.get_object()["/DescendantFonts"][0]["/FontDescriptor"]
    faces = re.findall(r"base64,([^)]+)", export(figure, "svg", size).decode())
    glyphs = {
        chr(code) for face in faces for code in TTFont(io.BytesIO(base64.b64decode(face))).getBestCmap()
    }
    assert set("성공$n") <= glyphs


def test_twenty_spikes_in_a_long_curve_show_in_the_exported_picture():
    y = np.zeros(100_000)
    y[np.arange(20) * 4800 + 2000], y[-1] = 1, np.nan
    figure = Figure("", [Panel("", Axis("x"), Axis("y"), [Series("", "#0000ff", np.arange(1e5), y)])], 1)
    pixels = np.asarray(Image.open(io.BytesIO(export(figure, "png", "one-column"))).convert("RGB")).astype(
        int
    )
    blue = pixels[len(pixels) // 3, :, 2] - pixels[len(pixels) // 3, :, 0] > 150
    assert (np.diff(blue.astype(int)) == 1).sum() == 20


NOT_OF_TESTS = ("forecasts", "offline", "trial", "unpaired")


@pytest.mark.parametrize("name", [name for name in TABLES if not name.startswith(NOT_OF_TESTS)])
def test_every_table_keeps_the_users_label_in_every_format(study, name):
    table = TABLES[name](study, None)
    assert any(
        LABEL in cell for row in csv.reader(io.StringIO(tables.export(table, "csv").decode())) for cell in row
    )
    rendered = MarkdownIt().enable("table").render(tables.export(table, "md").decode())
    assert "&lt;b&gt;a_b &amp; 50% $x$ #1 | *힘*" in rendered
    latex = tables.export(table, "tex").decode()
    assert r"\textless{}b\textgreater{}a\_b \& 50\% \$x\$ \#1 \textbar{} {*}힘{*}" in latex
    rows = [
        line for line in latex.splitlines() if line.endswith(r"\tabularnewline") and "multicolumn" not in line
    ]
    columns = len(table.columns) - (name == "paired")  # Its sentences go under their rows.
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {columns - 1}


def test_a_table_as_csv_has_whole_numbers_for_each_estimate_and_no_formula(tmp_path):
    found = made_up.outputs(
        tmp_path, lambda run: {"successes": 7}, methods=[{"method": "act", "label": "=1+1"}]
    )
    (row,) = csv.DictReader(
        io.StringIO(tables.export(TABLES["results"](found, None), "csv").decode("utf-8-sig"))
    )
    assert row["Variant"] == "'=1+1"
    assert [float(row[f"Success (%){end}"]) for end in ("", ", low", ", high")] == pytest.approx(
        [70, 39.678, 89.221], abs=1e-3
    )


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("task", ["contour", "square"])
def test_every_template_is_a_valid_spec(name, task):
    assert resolve(TEMPLATES[name].spec | {"task": task}).seeds == (22, 32, 42)
