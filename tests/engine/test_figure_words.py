"""What figures call things, their colours, and the figure of a sweep."""

import csv
import io
from itertools import combinations, islice

import numpy as np
import pytest
from PIL import Image, ImageColor

from pacact_engine.analysis.figures.catalog import describe
from pacact_engine.analysis.figures.export import edited, export
from pacact_engine.analysis.merging import merged
from pacact_engine.analysis.palette import further_colours, variant_colours
from pacact_engine.analysis.tables.catalog import TABLES
from tests import made_up

SUCCESSES = {"0 0": 0, "0 2": 1, "0.3 0": 2, "0.3 2": 3, "3 0": 4, "3 2": 5, "": 0}


def outcome(run):
    values = [word.partition("=")[2] for word in run.variant.split()[1:]]
    return {"successes": SUCCESSES[" ".join(values)], "steps": 3}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    sweep = {"posttrain.beta1": [3, 0, 0.3], "posttrain.beta2": [0, 2]}
    evaluation = {"protocols": ["completion"]}
    return made_up.outputs(tmp_path_factory.mktemp("grid"), outcome, sweep=sweep, evaluation=evaluation)


def lines(panel):
    return {series.label: series.y.tolist() for series in panel.series}


def test_a_grid_has_a_line_for_each_other_value_and_a_heat_map(grid):
    figure = describe(grid, "sweep")
    success, _, heat, _ = figure.panels
    assert (success.x.label, [name for _, name in success.x.ticks]) == ("β1", ["0", "0.3", "3"])
    assert lines(success) == {"act": [0, 0], "pac-act, β2 = 0": [0, 20, 40], "pac-act, β2 = 2": [10, 30, 50]}
    assert (heat.y.label, heat.heat.values) == ("β2", [[0, 20, 40], [10, 30, 50]])
    rows = csv.DictReader(io.StringIO(export(figure, "csv").decode("utf-8-sig")))
    points = [(row["x"], row["y"]) for row in rows if row["series"] == "pac-act, β2 = 2"]
    assert points[:3] == [("0", "10.0"), ("0.3", "30.0"), ("3", "50.0")]


def test_sweeps_of_one_setting_in_two_experiments_make_one_line(tmp_path):
    def chunks(*values):
        def outcome(run):
            return {"successes": int(run.variant.partition("=")[2] or 1), "steps": 3}

        return made_up.outputs(tmp_path, outcome, sweep={"posttrain.chunk_steps": values})

    success, _ = describe(merged({1: chunks(8, 2), 2: chunks(4)}), "sweep").panels
    assert (success.x.label, lines(success)) == ("c", {"act": [10, 10], "pac-act": [20, 40, 80]})
    assert describe(chunks(4), "sweep").panels == []


def test_a_table_shows_short_labels_and_gives_programs_the_keys(grid):
    table = TABLES["paired"](grid, "pac-act posttrain.beta1=0 posttrain.beta2=0")
    assert table.title.startswith("Differences from pac-act, β1 = 0, β2 = 0")
    assert table.rows[1][0] == "pac-act posttrain.beta1=3 posttrain.beta2=0"
    assert table.texts[1][0] == "pac-act, β1 = 3, β2 = 0"
    assert "posttrain." not in str(table.texts)


def test_a_rename_reaches_every_text_that_holds_the_name_and_no_other(grid):
    renames = {
        "act": "ACT",
        "β1": "KL",
        "validation": "val.",
        "pac-act posttrain.beta1=3 posttrain.beta2=2": "Ours",
    }
    curves = edited(describe(grid, "learning-curve"), renames)
    labels = {series.label for panel in curves.panels for series in panel.series}
    assert {"ACT", "ACT, val.", "Ours, val.", "pac-act, KL = 0, β2 = 2, training (with noise)"} <= labels
    titles = [
        panel.title for panel in edited(describe(grid, "trajectories"), renames | {"pac-act": ""}).panels
    ]
    assert titles[:3] == ["ACT: 0/10 succeeded", "KL = 3, β2 = 0: 4/10 succeeded", "Ours: 5/10 succeeded"]


def test_no_two_variants_share_a_colour(grid):
    assert len(set(variant_colours(grid.plan).values())) == 7
    colours = list(islice(further_colours(["#56b4e9"]), 300))
    assert len({"#56b4e9", *colours}) == 301
    levels = np.array([ImageColor.getrgb(colour) for colour in colours[:24]])
    assert min(np.linalg.norm(first - second) for first, second in combinations(levels, 2)) > 30


def test_bars_at_zero_show_their_colours(grid):
    figure = edited(describe(grid, "success"), {}, panels=[0])
    unnamed = edited(figure, {series.label: "" for series in figure.panels[0].series})
    picture = Image.open(io.BytesIO(export(unnamed, "png", "one-column"))).convert("RGB")
    pixels = {colour: count for count, colour in picture.getcolors(1 << 24)}
    flat = [series.colour for series in figure.panels[0].series if series.y[0] == 0]
    assert len(flat) == 2
    assert all(pixels.get(ImageColor.getrgb(colour), 0) > 200 for colour in flat)


def test_a_variant_that_ran_at_one_value_is_a_point_or_is_named_as_left_out(tmp_path):
    def experiment(**raw):
        return made_up.outputs(tmp_path, lambda run: {"successes": 3, "steps": 3}, **raw)

    parts = {
        1: experiment(sweep={"posttrain.beta1": [0, 0.5]}),
        2: experiment(methods=[{"method": "pac-act", "label": "on"}], posttrain={"beta1": 0.5}),
        3: experiment(methods=[{"method": "pac-act", "label": "off"}], posttrain={"beta1": 7}),
    }
    figure = describe(merged(parts), "sweep")
    places = {series.label: series.x.round().tolist() for series in figure.panels[0].series}
    assert (places["pac-act"], places["on"], "off" in places) == ([0, 1], [1], False)
    assert "no such data of off" in figure.title
