"""The control `act-long`, what a result says of its training, and the scores from validation."""

from dataclasses import replace

import numpy as np
import pytest

from pacact_engine.analysis.findings import Findings
from pacact_engine.analysis.outputs import Curve
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.analysis.verdict import sentences
from pacact_engine.core.errors import SpecError
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import Finished, History
from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve
from tests import made_up
from tests.samples import make_policy, run_locally, stored_in, toy


def last_jobs(**raw):
    plan = make_plan(resolve({"task": "contour", "methods": ["act", "act-long", "pac-act-plus"], **raw}))
    return plan, *(plan.jobs[run.checkpoint_job] for run in plan.runs)


@pytest.mark.parametrize("raw", [{}, {"posttrain": {"steps": 2_000_000}}, {"pretrain": {"batch_size": 128}}])
def test_act_long_continues_the_same_start_for_the_estimated_time_of_pac_act_plus(raw):
    plan, start, longer, plus = last_jobs(**raw)
    post_training = plan.chain(plus.id)[2:]
    assert longer.input == post_training[0].input == start.id
    assert nominal_seconds(longer) == pytest.approx(sum(map(nominal_seconds, post_training)), rel=0.05)
    for group, values in start.settings.items():
        if group != "act":
            assert longer.settings[group] == {key: value for key, value in values.items() if key != "updates"}


def test_act_long_learns_on_from_its_start_and_uses_no_simulator(tmp_path):
    run = run_locally(toy(methods=["act-long"], longer={"updates": 150}), tmp_path)
    outputs = run.outputs()
    start, longer = (outputs.curves(each.checkpoint_job) for each in run.plan.runs)
    errors = longer["imitation/l1"]
    assert errors.steps[-1] == outputs.results[run.plan.runs[1].checkpoint_job]["updates"] == 150
    assert errors.values[-10:].mean() < 0.7 * start["imitation/l1"].values[-3:].mean()
    assert longer["validation/steps"].values[0] == start["validation/steps"].values[-1]
    before, after = outputs.rows
    assert (after["environment_steps"], after["starts_from"]) == (0, before["variant"])
    assert after["compute_s"] >= before["compute_s"]
    assert after["demonstrations"] == 16

    def from_checkpoint(index):
        methods = [{"method": "act-long", "checkpoint": run.plan.runs[index].checkpoint_job}]
        return make_plan(resolve(toy(methods=methods, longer={"updates": 150})), stored_in(tmp_path))

    assert from_checkpoint(0).runs[-1].checkpoint_job == run.plan.runs[1].checkpoint_job
    with pytest.raises(SpecError, match=r"methods\.0\.checkpoint: cannot be pretrained further"):
        from_checkpoint(1)


@pytest.mark.parametrize(
    ("seconds", "said"), [(1.0, "also better than imitation"), (0.1, "one control is missing")]
)
def test_act_long_is_a_control_only_if_it_really_had_the_compute(tmp_path, seconds, said):
    outputs = made_up.outputs(
        tmp_path,
        lambda run: {"successes": 30 if run.method == "pac-act" else 15},
        methods=["act", "act-long", "act-fast", "pac-act"],
        evaluation={"episodes": 30},
    )
    outputs.results[outputs.plan.runs[1].checkpoint_job]["seconds"] = seconds
    assert said in sentences(Findings(outputs))[1]


def test_rows_tables_and_cards_say_what_saw_the_true_state(tmp_path):
    blind = {"method": "pac-act-plus", "label": "blind", "overrides": {"plus": {"state_critic": False}}}
    taught = {"method": "pac-act-plus", "label": "taught", "overrides": {"teaching": {"steps": 1000}}}
    sighted = {"method": "act", "label": "sighted", "overrides": {"scene": {"observe": "true-state"}}}
    outputs = made_up.outputs(tmp_path, methods=["act", sighted, taught, blind], teaching={"steps": 0})
    seen_by = {row["variant"]: row["true_state_seen_by"] for row in outputs.rows}
    assert seen_by == {"act": [], "sighted": ["policy"], "taught": ["teacher", "critic"], "blind": []}
    assert [row[-2] for row in TABLES["results"](outputs, None).rows] == [
        None,
        "policy",
        "teacher and critic",
        None,
    ]

    chain = outputs.plan.chain(outputs.plan.runs[2].checkpoint_job)
    outputs.results[outputs.plan.runs[2].jobs["teach"]]["teacher_steps"] = 1234
    history = History([Finished(job, outputs.results[job.id]) for job in chain])
    text = card(make_policy().config, "pacact", history).decode()
    assert "A teacher labelled 1,234 control steps" in text
    assert "seen by its teacher and critic. It does not need that state to run." in text


def test_the_verdict_says_when_validation_kept_the_start(tmp_path):
    outputs = made_up.outputs(tmp_path, seeds=[1, 2])
    outputs.results[outputs.plan.runs[1].checkpoint_job]["chosen_step"] = 0
    assert sentences(Findings(outputs))[1] == (
        "Validation kept the weights that pac-act's last stage started from on 1 of 2 seeds: "
        "no later checkpoint did better."
    )


def test_the_late_mean_is_of_the_last_twenty_validations_within_the_budget(tmp_path):
    steps = 7000 * np.arange(31.0)
    curve = Curve(steps, np.where(steps == 70_000, 100, steps / 7000))
    outputs = replace(made_up.outputs(tmp_path), curves=lambda job: {"validation/success": curve})
    outputs.results[outputs.plan.runs[1].checkpoint_job]["chosen_step"] = 70_000
    within_paper_budget = (sum(range(3, 23)) + 90) / 20
    assert TABLES["validation"](outputs, None).rows[1] == [
        *("pac-act", 22, 70_000, 100, 210_000, 30),
        *(20.5, 20, within_paper_budget, 20),
    ]
