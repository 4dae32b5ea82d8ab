"""Comparing results: what is merged, what is kept apart, and what is claimed."""

import csv
import io
from dataclasses import replace
from functools import partial

import pytest
from rich.console import Console

from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.figures.catalog import describe
from pacact_engine.analysis.figures.export import export
from pacact_engine.analysis.headline import headline, sort_keys
from pacact_engine.analysis.merging import merged
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.cli.terminal import results_table
from pacact_engine.spec.tasks import TASKS
from tests import made_up

FIFTY = {"episodes": 50, "protocols": ["completion"]}


def outcome(run):
    gain = {22: 15, 32: 16, 42: 17}[run.seed] * (run.method == "pac-act")
    return {"successes": 30 + gain, "steps": 40, "peak_n": 55}


def cells(table):
    return [dict(zip(table.titles, row, strict=True)) for row in table.rows]


def variants_and_n(outputs):
    return [(row["Variant"], row["n"]) for row in cells(TABLES["results"](outputs, None))]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return made_up.outputs(tmp_path_factory.mktemp("trained"), outcome, seeds=[22, 32, 42], evaluation=FIFTY)


def checkpoint(outputs, seed):
    return next(run.checkpoint_job for run in outputs.plan.runs if (run.variant, run.seed) == ("act", seed))


@pytest.mark.parametrize("salts", [["", "", "", ""], ["upload a", "upload b", "upload c", "upload c"]])
def test_experiments_that_differ_in_their_seed_alone_become_one_group(tmp_path, salts):
    both = merged(
        {
            number: made_up.outputs(tmp_path, outcome, salt=salt, seeds=[seed], evaluation=FIFTY)
            for number, (seed, salt) in enumerate(zip([22, 32, 42, 42], salts, strict=True))
        }
    )
    assert variants_and_n(both) == [("act", "3 seeds × 50"), ("pac-act", "3 seeds × 50")]
    assert TABLES["settings"](both, None).rows == [
        ["stages", "collect → pretrain", "act"],
        ["stages", "collect → pretrain → posttrain", "pac-act"],
    ]
    (change,) = cells(TABLES["paired"](both, None))
    assert (change["Success (points)"].value, change["n"]) == (pytest.approx(32), "3 seeds × 50")
    assert change["What this supports"] == (
        "pac-act succeeds more often and takes fewer steps than act. The data do not show a difference in peak force."
    )


def test_one_seed_that_was_trained_twice_is_neither_dropped_nor_counted_as_two(tmp_path):
    twice = {number: made_up.outputs(tmp_path, salt=str(number), methods=["act"]) for number in (1, 2)}
    assert variants_and_n(merged(twice)) == [("act #1", "10 episodes"), ("act #2", "10 episodes")]


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_two_stored_checkpoints_are_both_kept_in_either_order(tmp_path, trained, order):
    def retest(seed, successes):
        methods = [{"method": "act", "checkpoint": checkpoint(trained, seed)}]
        return made_up.outputs(
            tmp_path, lambda run: {"successes": successes}, stored=trained, methods=methods
        )

    tests = {1: retest(22, 3), 2: retest(32, 9)}
    rows = cells(TABLES["results"](merged({number: tests[number] for number in order}), None))
    assert {row["Variant"]: row["Success (%)"].count for row in rows} == {"act #1": 3, "act #2": 9}


def assert_swapping_flips_signs(outputs, first, second, n, points):
    (forth,), (back,) = (cells(TABLES["paired"](outputs, baseline)) for baseline in (first, second))
    assert (forth["n"], back["n"], forth["Success (points)"].value) == (n, n, pytest.approx(points))
    assert forth["p"] == pytest.approx(back["p"])
    for title in ("Success (points)", "Steps", "Episode peak (N)"):
        there, again = forth[title], back[title]
        assert (there.value, there.low, there.high) == pytest.approx((-again.value, -again.high, -again.low))
    assert "succeeds more often" in forth["What this supports"]
    assert "succeeds less often" in back["What this supports"]


def test_a_stored_checkpoint_is_compared_with_all_the_seeds_that_were_trained_from_it(tmp_path, trained):
    methods = [{"method": "pac-act", "label": "tuned", "checkpoint": checkpoint(trained, 22)}]
    tuned = made_up.outputs(
        tmp_path, outcome, stored=trained, methods=methods, seeds=[22, 32, 42], evaluation=FIFTY
    )
    assert_swapping_flips_signs(tuned, "tuned (start)", "tuned", "1 and 3 seeds × 50", 32)


def test_variants_with_no_seed_in_common_are_compared_on_all_their_seeds(tmp_path):
    successes = {1: 20, 2: 21, 3: 44, 4: 45, 5: 49}
    make = partial(
        made_up.outputs, tmp_path, lambda run: {"successes": successes[run.seed]}, evaluation=FIFTY
    )
    both = merged(
        {
            1: make(methods=[{"method": "act", "label": "few"}], seeds=[1, 2]),
            2: make(methods=[{"method": "act", "label": "many"}], seeds=[3, 4, 5]),
        }
    )
    assert_swapping_flips_signs(both, "few", "many", "2 and 3 seeds × 50", 92 - 41)


def test_one_seed_supports_less_and_says_so(tmp_path):
    single = made_up.outputs(tmp_path, lambda run: {"successes": 6 + 2 * (run.method != "act")})
    (change,) = cells(TABLES["paired"](single, None))
    assert (change["p"], change["n"]) == (0.5, "10 episodes")
    assert "do not show a difference in success" in change["What this supports"]
    assert change["What this supports"].endswith("says nothing of other training seeds.")


@pytest.mark.parametrize(("variants", "claimed"), [(1, True), (4, False)])
def test_a_table_of_many_variants_corrects_for_their_number(tmp_path, variants, claimed):
    """Seven episodes gained and none lost give p = 2 / 2 ** 7."""
    sweep = {"posttrain.steps": [20_000 * (1 + index) for index in range(variants)]}
    outputs = made_up.outputs(tmp_path, lambda run: {"successes": 2 + 7 * (run.method != "act")}, sweep=sweep)
    rows = cells(TABLES["paired"](outputs, None))
    assert [row["p"] for row in rows] == pytest.approx([variants / 64] * variants)
    assert {"succeeds more often" in row["What this supports"] for row in rows} == {claimed}
    changes = [line.change for line in compare(outputs, "completion").lines if line.change]
    assert ["success" in change.claims for change in changes] == [claimed] * variants


def test_each_seeds_value_is_shown_where_the_interval_says_little(tmp_path):
    spread = made_up.outputs(
        tmp_path,
        lambda run: {"successes": 50, "steps": {22: 50, 32: 60, 42: 190}[run.seed]},
        methods=["act"],
        seeds=[22, 32, 42],
        evaluation=FIFTY,
    )
    _, success, _, steps, *_ = TABLES["results"](spread, None).texts[0]
    assert (success, steps) == ("100.0 (92.9 to 100.0)", "124.5 (0.0 to 321.5; seeds 74.5, 84.5, 214.5)")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"task": "diamond"}, "tasks"),
        ({"scene": {"probe_radius_mm": 2.5}}, "tasks"),
        ({"evaluation": {"first_seed": 2_000_000}}, "test episodes"),
        ({"evaluation": {"conditions": [{"name": "nominal", "friction_scale": 2}]}}, "disturbances"),
        ({}, "task versions"),
    ],
)
def test_results_of_different_tests_are_neither_merged_nor_paired(tmp_path, monkeypatch, change, words):
    first = made_up.outputs(tmp_path, methods=["act"])
    if not change:
        monkeypatch.setitem(TASKS, "contour", replace(TASKS["contour"], version=99))
    both = merged({1: first, 2: made_up.outputs(tmp_path, methods=["act"], seeds=[32], **change)})
    assert [(row[0], row[-1]) for row in TABLES["results"](both, None).rows] == [
        ("act #1", "10 episodes"),
        ("act #2", "10 episodes"),
    ]
    assert TABLES["paired"](both, None).rows[0][-2:] == [None, f"Not compared: the {words} differ."]


@pytest.mark.parametrize(
    ("protocols", "named"),
    [
        (["completion", "force"], "completion protocol,"),
        (["force"], "completion protocol (force for act #2),"),
    ],
)
def test_the_histogram_keeps_an_experiment_without_the_force_protocol(tmp_path, protocols, named):
    both = merged(
        {
            number: made_up.outputs(tmp_path, methods=["act"], evaluation={"protocols": own})
            for number, own in {1: ["completion"], 2: protocols}.items()
        }
    )
    figure = describe(both, "force-histogram")
    assert [series.label for series in figure.panels[0].series] == ["act #1", "act #2"]
    assert named in figure.title
    assert TABLES["force"](both, None).note.endswith("protocol: act #1.")
    if protocols == ["force"]:
        assert variants_and_n(both) == [("act #1", "10 episodes")]
        assert TABLES["results"](both, None).note.endswith("completion protocol: act #2.")
        assert describe(both, "success").title.endswith("no such data of act #2")


def with_faults(folder, count):
    """`pac-act` peaks 30 N lower than `act` in each episode that it ran."""
    faulty = {"peak_n": 10, "change": partial(made_up.faulted, count=count)}
    return made_up.outputs(folder, lambda run: {"peak_n": 40} if run.method == "act" else faulty)


@pytest.mark.parametrize(("count", "claimed"), [(0, True), (2, False), (10, False)])
def test_a_result_with_faults_never_peaks_lower_or_sorts_by_its_peak(tmp_path, count, claimed):
    outputs = with_faults(tmp_path, count)
    for baseline, words in (("act", "peaks lower"), ("pac-act", "peaks higher")):
        text = TABLES["paired"](outputs, baseline).rows[0][-1]
        assert (words in text, "pac-act never acted" in text) == (claimed, count == 10)
    keys = sort_keys(headline(outputs.plan, outputs.results)[1:])
    assert (keys.max_peak_force_n, keys.mean_steps is None) == (19 if claimed else None, count == 10)


def test_partial_faults_show_in_every_table_figure_and_export(tmp_path):
    outputs = with_faults(tmp_path, 2)
    for name in ("results", "seeds", "force", "latency"):
        assert [row["Faulted episodes"] for row in cells(TABLES[name](outputs, None))] == [0, 2]
    assert "2 of 10 episodes of pac-act faulted" in TABLES["paired"](outputs, None).rows[0][-1]
    for name in (
        "success",
        "force-safe",
        "force-histogram",
        "force-tail",
        "trajectories",
        "arc-length",
        "failure-map",
    ):
        figure = describe(outputs, name)
        first = next(csv.DictReader(io.StringIO(export(figure, "csv").decode("utf-8-sig"))))
        assert figure.title.split("; ")[-1] == first["remarks"] == "faulted episodes: 2 of pac-act"
    console = Console(file=io.StringIO(), width=200)
    console.print(results_table(outputs.rows))
    assert [line.split()[-1] for line in console.file.getvalue().splitlines()] == [
        "Faults",
        "0",
        "0",
        "2",
        "2",
    ]


def test_tables_lead_with_the_force_in_contact_and_show_the_teachers_steps_apart(tmp_path):
    outputs = made_up.outputs(tmp_path, methods=["act", "pac-act-plus"], teaching={"steps": 40})
    outputs.results[outputs.plan.runs[1].jobs["teach"]] |= {"environment_steps": 40, "teacher_steps": 40}
    assert TABLES["force"](outputs, None).titles[2:5] == [
        "Mean in contact (N)",
        "Median episode peak (N)",
        "Largest peak (N)",
    ]
    taught = cells(TABLES["seeds"](outputs, None))[1]
    assert (taught["RL steps"], taught["Teacher-labelled steps"]) == (100, 40)
