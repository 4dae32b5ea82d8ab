"""Printed figures fit a page, with text of 7 pt or more that neither overlaps nor leaves them."""

from dataclasses import replace

import numpy as np
import pytest

from pacact_engine.analysis.figures import lettering
from pacact_engine.analysis.figures.catalog import NAMES, describe
from pacact_engine.analysis.figures.description import Axis, Figure, Panel, Series
from pacact_engine.analysis.figures.export import edited
from pacact_engine.spec.templates import TEMPLATES
from tests import printed


@pytest.fixture(scope="module")
def betas(tmp_path_factory):
    """The largest template, at one seed, and under two conditions so that it has a heat map."""
    conditions = [{"name": "nominal"}, {"name": "observations 2 steps late", "observation_delay_steps": 2}]
    spec = TEMPLATES["betas"].spec | {"seeds": [22], "evaluation": {"conditions": conditions}}
    return printed.study(tmp_path_factory.mktemp("betas"), **spec)


def all_faults(outputs, sizes, names=NAMES, whole=True):
    figures = {name: describe(outputs, name) for name in names}
    return [
        f"{name}, {size}: {fault}"
        for name, figure in figures.items()
        if figure.panels
        for size in sizes
        for fault in printed.faults(figure, size, whole)
    ]


def test_every_figure_of_the_largest_template_fits_one_column(betas):
    assert all_faults(betas, ["one-column"]) == []


def test_long_new_labels_stay_clear_of_the_title(betas):
    words = "Share of the test episodes in which the probe reached the end of the contour in time (%)"
    figure = edited(describe(betas, "success"), {"Success (%)": words, "Task": words, "Success": words})
    assert printed.faults(figure, "two-column") == []


@pytest.mark.parametrize("log", [False, True])
def test_curves_that_are_empty_level_or_diverged_get_axes_too(log):
    curves = [[], [np.nan, np.inf], [0, 0], [1, 1 + 1e-7], [3e-12, 3e38], [-1e300, 1e300], [5e-324, 0]]
    panels = [
        Panel("", Axis("x"), Axis("y", log), [Series("", "#0072b2", np.arange(len(y)), np.array(y, float))])
        for y in curves
    ]
    assert printed.faults(Figure("Title", panels, 3), "two-column") == []


def test_the_check_finds_text_that_overlaps_or_leaves_the_figure(betas, monkeypatch):
    monkeypatch.setattr(lettering, "TICK_ROOM", 40)
    found = " ".join(printed.faults(describe(betas, "force-safe"), "one-column"))
    assert "overlaps" in found
    assert "leaves the figure" in found


@pytest.mark.slow
@pytest.mark.parametrize("task", ["contour", "square"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_every_figure_of_every_template_fits_every_size(tmp_path, template, task):
    assert all_faults(printed.of_template(tmp_path, template, task), printed.SIZES_IN) == []


@pytest.mark.slow
def test_a_sweep_that_no_page_holds_says_what_is_left_out(tmp_path):
    sweep = {
        "posttrain.beta1": list(range(8)),
        "posttrain.actor_learning_rate": [1e-6 * 2**i for i in range(8)],
    }
    conditions = [{"name": "nominal"}, {"name": "late", "action_delay_steps": 2}]
    methods = ["act", {"method": "pac-act", "label": "힘 " + "W" * 30}]
    outputs = printed.study(tmp_path, methods=methods, sweep=sweep, evaluation={"conditions": conditions})
    assert all_faults(outputs, printed.SIZES_IN, whole=False) == []
    _, texts = printed.drawn_texts(replace(describe(outputs, "trajectories"), title=""), "one-column")
    written = " ".join(words for words, _, _ in texts)
    assert " of 65 panels" in written

    rows = Axis("", ticks=tuple((index, f"row {index}") for index in range(100)))
    _, texts = printed.drawn_texts(Figure("", [Panel("", Axis("x"), rows, [])], 1), "one-column")
    assert "panel 1 of 1, with some rows unnamed" in [words for words, _, _ in texts]
