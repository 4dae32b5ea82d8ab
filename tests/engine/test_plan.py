from collections import Counter

import pytest

from pacact_engine.core.errors import SpecError
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve

EVERY_STAGE = {"collect", "pretrain", "posttrain", "evaluate"}


def plan(salt="", **raw):
    return make_plan(resolve({"task": "contour", "methods": ["act", "pac-act"], **raw}), salt=salt)


def stages(jobs):
    return Counter(job.stage for job in jobs)


def new_stages(before, after):
    return set(stages(job for job_id, job in after.jobs.items() if job_id not in before.jobs))


def test_a_sweep_over_beta1_collects_and_pretrains_once():
    jobs = plan(sweep={"posttrain.beta1": [0, 1, 3]}).jobs.values()
    assert stages(jobs) == {"collect": 1, "pretrain": 1, "posttrain": 3, "evaluate": 4}


def test_seeds_share_only_the_demonstrations():
    assert stages(plan(seeds=[1, 2]).jobs.values()) == {
        "collect": 1,
        "pretrain": 2,
        "posttrain": 2,
        "evaluate": 4,
    }


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"name": "other"}, set()),
        ({"evaluation": {"episodes": 7}}, {"evaluate"}),
        ({"reward": {"time": 1}}, {"posttrain", "evaluate"}),
        ({"validation": {"episodes": 7}}, {"pretrain", "posttrain", "evaluate"}),
        ({"demos": {"episodes": 7}}, EVERY_STAGE),
        ({"salt": "no reuse"}, EVERY_STAGE),
    ],
)
def test_a_change_redoes_exactly_the_stages_that_depend_on_it(change, redone):
    assert new_stages(plan(), plan(**change)) == redone


def test_a_posttrained_policy_is_tested_beside_its_start():
    start, trained = plan(methods=["pac-act"]).runs
    assert (start.variant, trained.starts_from) == ("pac-act (start)", "pac-act (start)")
    assert start.jobs["pretrain"] == trained.jobs["pretrain"]


def test_the_default_methods_start_from_one_act_and_cross_adds_it_without_history():
    runs = {run.variant: run for run in make_plan(resolve({"task": "cross"})).runs}
    assert list(runs) == ["act", "act, no history", "pac-act", "pac-act-plus"]
    assert [runs[name].starts_from for name in ("pac-act", "pac-act-plus")] == ["act", "act"]
    assert len({run.jobs["collect"] for run in runs.values()}) == 1


def test_the_plus_settings_leave_pac_act_alone():
    both = {"methods": ["pac-act", "pac-act-plus"]}
    before, after = plan(**both).runs, plan(**both, plus={"pace_sigma": 0.3}).runs
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False]


def test_step_wise_ppo_has_the_same_start_and_budget():
    made = plan(methods=["pac-act", "step-ppo"])
    chunked, stepped = (made.jobs[run.jobs["posttrain"]] for run in made.runs[1:])
    one, other = chunked.recipe.posttrain, stepped.recipe.posttrain
    assert (stepped.input, other.steps, other.chunk_steps) == (chunked.input, one.steps, 1)
    assert (other.rollout_chunks, other.gae_lambda**8) == (
        8 * one.rollout_chunks,
        pytest.approx(one.gae_lambda),
    )


def test_other_backbone_weights_give_other_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("PACACT_RESNET18_DIR", str(tmp_path))
    with pytest.raises(SpecError, match="PACACT_RESNET18_DIR"):
        plan(preset="paper")
    plans = [(tmp_path / "model.safetensors").write_text(text) and plan(preset="paper") for text in "ab"]
    assert new_stages(*plans) == EVERY_STAGE - {"collect"}


def test_the_paper_preset_has_no_tip_history_on_cross_and_so_no_row_without_one():
    spec = resolve({"task": "cross", "preset": "paper"})
    assert spec.act.tip_history == 0
    assert [entry.label or entry.method for entry in spec.methods] == ["act", "pac-act", "pac-act-plus"]
