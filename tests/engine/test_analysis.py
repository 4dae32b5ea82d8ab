import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.figures.catalog import describe
from pacact_engine.analysis.figures.description import (
    MAX_POINTS,
    Axis,
    Figure,
    Panel,
    Series,
    panel_json,
    reduced,
)
from pacact_engine.analysis.figures.export import export
from pacact_engine.planning.plan import Plan


def curve(y, label="run"):
    return Panel(
        "Title", Axis("x"), Axis("y"), [Series(label, "#0072b2", np.arange(float(len(y))), np.array(y))]
    )


@given(st.integers(5000, 100_000), st.integers(0, 1000))
def test_thinning_keeps_every_spike_and_a_final_nan(length, seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=length)
    spikes = np.arange(20) * (length // 21) + rng.integers(length // 50, size=20)
    y[spikes], y[-1] = rng.choice([-50, 50], 20), np.nan
    thin = reduced(curve(y)).series[0]
    assert set(spikes) <= set(thin.x)
    assert len(thin.x) <= MAX_POINTS + 3
    assert thin.broken_x.tolist() == [length - 1]
    assert reduced(curve(y), (100.5, 300)).series[0].x.tolist() == list(range(100, 302))


def test_values_that_are_not_finite_are_marked():
    panel = curve([1, np.inf, 2, np.nan])
    series = panel_json(panel)["series"][0]
    assert (series["y"], series["broken_x"]) == ([1, None, 2, None], [1, 3])
    assert b"not finite" in export(Figure("Title", [panel], 1), "svg")


@pytest.mark.parametrize("label", ["<b>a_b & 50% $x$ #1", "_hidden", "=1+1", '@a,"b"', "힘 세기"])
def test_a_users_text_stays_text_in_exports(label):
    figure = Figure("Title", [curve([1.0, 2.0], label)], 1)
    assert label in ElementTree.fromstring(export(figure, "svg")).itertext()
    assert label in PdfReader(io.BytesIO(export(figure, "pdf"))).pages[0].extract_text()
    rows = list(csv.DictReader(io.StringIO(export(figure, "csv").decode("utf-8-sig"))))
    assert rows[1]["series"] == ("'" if label[0] in "=@" else "") + label


def test_the_histogram_counts_every_reading_on_a_log_axis_with_both_limits(tiny_run):
    for panel in describe(tiny_run.outputs(), "force-histogram").panels:
        assert [int(series.y.sum()) for series in panel.series] == [2 * 300, 2 * 300]
        assert (panel.y.log, [guide.value for guide in panel.guides]) == (True, [30, 60])


def test_training_and_validation_success_are_drawn_apart(tiny_run):
    panel = describe(tiny_run.outputs(), "learning-curve").panels[3]
    styles = {series.label: series.style for series in panel.series}
    assert styles == {"pac-act, training (with noise)": "dotted", "pac-act, validation": "points"}


def test_seeds_are_averaged_and_never_pooled(tiny_run):
    outputs = tiny_run.outputs()
    first, second = outputs.plan.runs
    runs = (first, second.model_copy(update={"variant": "act", "seed": 32, "starts_from": None}))
    across = compare(
        replace(outputs, plan=Plan(jobs=outputs.plan.jobs, runs=runs)), "completion"
    ).across_seeds
    assert [(line.variant, line.success.n, line.steps.n) for line in across] == [("act", 2, 2)]
