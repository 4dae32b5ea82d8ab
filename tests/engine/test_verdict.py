"""The verdict says what the paired comparisons support, and each next experiment can be planned."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pacact_engine.analysis.episodes import Episodes
from pacact_engine.analysis.findings import Findings
from pacact_engine.analysis.headline import grade, leader
from pacact_engine.analysis.next_steps import next_steps
from pacact_engine.analysis.outputs import Curve
from pacact_engine.analysis.verdict import sentences
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve
from tests import made_up

EVALUATION = {"episodes": 30, "protocols": ["completion"]}
WEAK, FAST, STRONG = {"successes": 15, "steps": 80}, {"successes": 15, "steps": 20}, {"successes": 30}


def findings(folder, outcomes, evaluation=EVALUATION, **raw):
    raw.setdefault("methods", list(outcomes))
    outputs = made_up.outputs(folder, lambda run: outcomes[run.method], evaluation=evaluation, **raw)
    return Findings(replace(outputs, curves=lambda job: {}))


def planned(before, kind):
    """Returns the plan of a next step, and the jobs that it adds."""
    step = next(step for step in next_steps(before) if step.kind == kind)
    plan = make_plan(resolve(step.spec), partial(made_up._checkpoint_of, before.outputs))
    return plan, [job for job_id, job in plan.jobs.items() if job_id not in before.outputs.plan.jobs]


def test_a_gain_is_stated_with_its_missing_controls(tmp_path):
    assert sentences(findings(tmp_path, {"act": WEAK, "pac-act": STRONG})) == [
        "Compared with act, pac-act succeeds more often (100% against 50%) and takes fewer steps "
        "(34 against 344), on 30 episodes, which says nothing of other training seeds.",
        "These controls are missing: a plain speed-up and imitation with as much compute.",
        "The best variant, pac-act, failed in none of its 30 episodes, which still allows a failure rate of 11%.",
    ]


def test_a_difference_within_chance_is_not_claimed_and_needs_no_control(tmp_path):
    found = findings(tmp_path, {"act": {"successes": 20}, "pac-act": {"successes": 22}})
    first, last = sentences(found)
    assert first.startswith("The data do not show that pac-act differs from act (success 73% against 67%)")
    assert "fails in 8 of 30 episodes (each missed region 1" in last
    assert "controls" not in [step.kind for step in next_steps(found)]


def test_a_loss_is_called_a_loss(tmp_path):
    first, last = sentences(findings(tmp_path, {"act": STRONG, "pac-act": WEAK}))
    assert "pac-act succeeds less often (50% against 100%) and takes more steps" in first
    assert last.startswith("The best variant, act,")


@pytest.mark.parametrize(
    ("control", "said"),
    [
        (STRONG, "A plain speed-up (act-fast) may explain its gain in success and steps;"),
        (FAST, "It is also better than a plain speed-up (act-fast) in success and steps;"),
    ],
)
def test_a_control_explains_a_gain_only_if_it_has_the_gain_too(tmp_path, control, said):
    found = findings(tmp_path, {"act": WEAK, "act-fast": control, "pac-act": STRONG})
    assert sentences(found)[1] == f"{said} one control is missing: imitation with as much compute."


def test_the_offered_controls_are_the_ones_that_the_verdict_misses(tmp_path):
    budgets = {"pretrain": {"updates": 1500}, "teaching": {"steps": 300}}
    before = findings(tmp_path / "before", {"act": WEAK, "pac-act-plus": STRONG}, seeds=[1, 2], **budgets)
    for job_id, job in before.outputs.plan.jobs.items():
        if job.stage == "teach":
            before.outputs.results[job_id] |= {"environment_steps": 300, "teacher_steps": 300}
    assert sentences(before)[1] == (
        "A teacher labelled 75% of its steps in the simulator; its critic saw the simulator's true state in training; "
        "these controls are missing: "
        "a plain speed-up, the teacher's stage alone and imitation with as much compute."
    )
    _, added = planned(before, "controls")
    assert {job.stage for job in added} == {"speedup", "imitate", "evaluate"}
    # Each made-up stage takes a second, and the variant has two more than its start.
    assert {job.settings["longer"]["updates"] for job in added if job.stage == "imitate"} == {2 * 1500}

    def outcome(run):
        return STRONG if run.variant.startswith(("pac-act-plus", "dagger")) else WEAK

    spec = next_steps(before)[0].spec
    after = made_up.outputs(tmp_path / "after", outcome, "as after an upgrade", before.outputs, **spec)
    for job in after.plan.jobs.values():
        if job.stage == "imitate":
            after.results[job.id]["seconds"] = 2.0
    controls = {control.kind: (control.beaten, control.shared) for control in Findings(after).controls}
    both = ("success", "steps")
    assert controls == {"speed-up": (both, ()), "teacher": ((), both), "more-training": (both, ())}


@pytest.mark.parametrize(
    ("values", "is_offered"), [([50, 60, 80], True), ([50, 80, 80], False), ([80, 60, 80], False)]
)
def test_longer_training_is_offered_while_validation_still_rises(tmp_path, values, is_offered):
    curve = Curve(np.array([0, 100_000, 200_000]), np.array(values))
    settings = {"posttrain": {"steps": 200_000}, "sweep": {"posttrain.beta1": [0.25, 3]}}
    swept = findings(tmp_path, {"act": WEAK, "pac-act": STRONG}, **settings)
    found = Findings(replace(swept.outputs, curves=lambda job: {"validation/success": curve}))
    assert ("longer" in [step.kind for step in next_steps(found)]) == is_offered
    if is_offered:
        trained, _test = planned(found, "longer")[1]
        assert (trained.settings["posttrain"]["steps"], trained.settings["posttrain"]["beta1"]) == (
            400_000,
            0.25,
        )


def test_failures_at_the_edges_lead_to_wider_starts(tmp_path):
    def at_edges(raw):
        index = np.arange(30)
        return Episodes(raw.episodes | {"part_x_mm": index * (-1.0) ** index}, raw.steps)

    found = findings(
        tmp_path, {"act": {"successes": 20, "change": at_edges}}, randomise={"position_range_mm": 20}
    )
    assert "more often with the part far from the middle" in sentences(found)[-1]
    assert planned(found, "wider")[1][0].settings["randomise"]["position_range_mm"] == 25
    assert not next_steps(findings(tmp_path / "one side", {"act": {"successes": 20}}))


def test_a_condition_that_breaks_the_policy_leads_to_training_with_it(tmp_path):
    recordings = iter([30, 29, 5])

    def by_condition(raw):
        return made_up.episodes(raw.episodes["episode"], next(recordings), 20, 10)

    conditions = [
        {"name": "nominal"},
        {"name": "noisy", "image_noise": 5},
        {"name": "dim", "lighting_scale": 0.7},
    ]
    found = findings(tmp_path, {"act": {"change": by_condition}}, EVALUATION | {"conditions": conditions})
    assert sentences(found)[-1] == "It falls to 17% under “dim”."
    randomised = planned(found, "randomise")[1][0].settings["randomise"]
    assert (randomised["lighting_scale"], randomised["image_noise"]) == (0.7, 0)


@pytest.mark.parametrize(
    ("outcome", "episodes", "expected"),
    [
        ({"successes": 27}, 30, "good"),
        ({"successes": 26}, 30, "unreliable"),
        ({"successes": 0}, 30, "failing"),
        ({"successes": 30, "peak_n": 40}, 30, "too-forceful"),
        ({"successes": 3}, 3, "few-episodes"),
    ],
)
def test_the_grade(tmp_path, outcome, episodes, expected):
    found = findings(tmp_path, {"act": outcome}, EVALUATION | {"episodes": episodes})
    assert grade(leader(found.lines)) == expected
    assert ("passes the 60 N limit in 9 of 30" in sentences(found)[-1]) == (expected == "too-forceful")
