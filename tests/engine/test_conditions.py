"""The disturbed conditions under which policies are tested, by default and on request."""

import pytest

from pacact_engine.analysis.findings import Findings
from pacact_engine.analysis.verdict import sentences
from pacact_engine.core.errors import SpecError
from pacact_engine.interop.exporting.card import card
from pacact_engine.interop.exporting.history import history_in_run
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.lerobot_config import read_config
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings.testing import USUAL_CONDITIONS
from tests import made_up
from tests.samples import run_locally, toy

USUAL = [condition.model_dump() for condition in USUAL_CONDITIONS]
ALL = ["nominal", "darker", "brighter", "cameras moved", "delayed"]


def conditions_by_variant(raw):
    plan = make_plan(resolve(raw))
    tests = {run.variant: plan.jobs[run.last_job].recipe.evaluation for run in plan.runs}
    return {variant: [condition.name for condition in test.conditions] for variant, test in tests.items()}


@pytest.mark.parametrize(
    ("raw", "names"),
    [
        ({}, ALL),
        ({"task": "square", "preset": "paper"}, ALL),
        ({"preset": "smoke"}, ["nominal"]),
        ({"scene": {"observe": "true-state"}}, ["nominal", "delayed"]),
        (
            {"task": "toy-camera", "evaluation": {"conditions": USUAL}},
            ["nominal", "darker", "brighter", "delayed"],
        ),
        ({"evaluation": {"conditions": []}}, ["nominal"]),
        ({"evaluation": {"conditions": [{"name": "low", "part_height_mm": -1}]}}, ["low"]),
    ],
)
def test_a_test_has_the_usual_conditions_that_it_supports_unless_the_spec_lists_its_own(raw, names):
    raw = {"task": "contour", "methods": ["act"]} | raw
    assert conditions_by_variant(raw) == conditions_by_variant(resolve(raw).dump()) == {"act": names}


def test_a_listed_condition_without_effect_is_still_refused():
    with pytest.raises(SpecError, match="lighting_scale in 'darker' has no effect without cameras"):
        resolve(
            {"task": "contour", "scene": {"observe": "true-state"}, "evaluation": {"conditions": USUAL[:2]}}
        )


def test_one_method_can_have_a_longer_list_and_its_start_is_tested_once():
    def with_conditions(*conditions):
        longer = {"method": "pac-act", "overrides": {"evaluation": {"conditions": conditions}}}
        return conditions_by_variant(
            {"task": "contour", "methods": ["act", longer], "evaluation": {"conditions": []}}
        )

    wide = {"name": "wide", "position_range_mm": 30}
    assert with_conditions({"name": "nominal"}, wide) == {"act": ["nominal"], "pac-act": ["nominal", "wide"]}
    assert with_conditions(wide) == {"act": ["nominal"], "pac-act (start)": ["wide"], "pac-act": ["wide"]}


def test_a_brief_condition_runs_the_first_episodes_and_stands_on_the_card(tmp_path):
    conditions = [{"name": "nominal"}, {"name": "brief", "episodes": 2}, {"name": "capped", "episodes": 9}]
    outputs = run_locally(toy(methods=["act"], evaluation={"conditions": conditions}), tmp_path).outputs()
    nominal, brief, capped = (outputs.table(row, "episodes")["episode"].tolist() for row in outputs.rows)
    assert (len(nominal), brief, capped) == (4, nominal[:2], nominal)
    checkpoint = tmp_path / outputs.rows[0]["checkpoint"]
    assert (
        "| brief | 1000000 | 2 |"
        in card(read_config(checkpoint)[0], "pacact", history_in_run(checkpoint)).decode()
    )


def test_the_verdict_names_the_brief_condition_with_the_lowest_rate(tmp_path):
    successes = iter([50, 20, 2, 19, 20])

    def by_condition(raw):
        return made_up.episodes(raw.episodes["episode"], next(successes), 20, 5)

    evaluation = {"episodes": 50, "conditions": USUAL}
    outputs = made_up.outputs(
        tmp_path, lambda run: {"change": by_condition}, methods=["act"], evaluation=evaluation
    )
    assert sentences(Findings(outputs))[-1] == "It falls to 10% under “brighter”."
