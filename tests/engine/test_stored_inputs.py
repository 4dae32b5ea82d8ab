"""Stored checkpoints and datasets in a new experiment."""

import numpy as np
import pytest

from pacact_engine.core.errors import SpecError
from pacact_engine.planning import derive
from pacact_engine.planning.memory import least_bytes
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.checkpoint import read_input_policy, save_policy
from pacact_engine.policies.diffusion.settings import Diffusion
from pacact_engine.runtime.local import LocalRun, import_into
from pacact_engine.spec.resolve import resolve
from tests.samples import denoiser, make_policy, run_locally, stored_in, tiny, toy


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """ACT that replans every 3 steps, where the toy's preset says 2; PAC-ACT+ from it; and Diffusion Policy."""
    raw = toy(methods=["act", "pac-act-plus", "diffusion"], act={"replan_steps": 3})
    return run_locally(raw, tmp_path_factory.mktemp("trained"))


def checkpoint(trained, variant):
    return next(run.checkpoint_job for run in trained.plan.runs if run.variant == variant)


def again(trained, folder, variant="act", method="act", **settings):
    raw = toy(methods=[{"method": method, "checkpoint": checkpoint(trained, variant)}], **settings)
    return run_locally(raw, folder, [trained.folder])


def actions(run):
    outputs = run.outputs()
    return outputs.table(outputs.rows[0], "steps")["action_0"]


def test_a_checkpoint_runs_as_it_was_stored_and_the_spec_says_how(trained, tmp_path):
    run = again(trained, tmp_path)
    assert run.plan.runs[0].last_job == trained.plan.runs[0].last_job
    assert run.spec.dump()["methods"][0]["overrides"] == {"act": {"replan_steps": 3}}


@pytest.mark.parametrize("replan_steps", [1, 2])
def test_a_run_setting_applies_to_a_stored_checkpoint_even_at_the_presets_value(
    trained, tmp_path, replan_steps
):
    run = again(trained, tmp_path, act={"replan_steps": replan_steps})
    steps = run.outputs().table(run.outputs().rows[0], "steps")
    first = steps["episode"] == steps["episode"][0]
    policy = read_input_policy(tmp_path / run.outputs().rows[0]["checkpoint"])
    angle = np.random.default_rng(steps["episode"][0]).uniform(0, 2 * np.pi)
    position, goal, expected = np.zeros((1, 2)), np.array([[np.cos(angle), np.sin(angle)]]), []
    while len(expected) < 6:
        observation = {"observation.state": position, "observation.environment_state": goal - position}
        for action in policy.predict(observation, replan_steps)[0]:
            expected.append(action[0])
            position = position + 0.1 * action.clip(-1, 1)
    np.testing.assert_allclose(steps["action_0"][first][:6], expected, atol=1e-5)
    clone = derive.shortest(run.spec.dump())
    assert LocalRun(resolve(clone), tmp_path, [trained.folder]).plan == run.plan


def test_a_checkpoint_may_execute_more_steps_than_the_tasks_usual_chunk_has(tmp_path):
    """LeRobot's ACT executes all of its 100 by default."""
    save_policy(make_policy(32, chunk_size=100, executed_steps=100), tmp_path / "theirs")
    method = {"method": "act", "checkpoint": import_into(tmp_path / "store", tmp_path / "theirs").id}
    spec = resolve({"task": "contour", "preset": "smoke", "methods": [method]})
    run = LocalRun(spec, tmp_path / "run", [tmp_path / "store"])
    assert run.spec.methods[0].overrides == {"act": {"replan_steps": 100}}


def test_sampling_steps_apply_to_a_stored_diffusion_policy(trained, tmp_path):
    usual, brief = (
        again(trained, tmp_path / str(steps), "diffusion", "diffusion", diffusion={"sampling_steps": steps})
        for steps in (4, 1)
    )
    assert usual.plan.runs[0].last_job in trained.plan.jobs
    assert not np.allclose(actions(usual)[:4], actions(brief)[:4])


def test_a_retested_checkpoint_keeps_its_methods_name_through_an_import(trained, tmp_path):
    [row] = again(trained, tmp_path / "run", "pac-act-plus").outputs().rows
    assert (row["method"], row["variant"]) == ("pac-act-plus", "pac-act-plus (stored)")
    imported = import_into(tmp_path / "store", tmp_path / "run" / row["checkpoint"])
    plan = make_plan(
        resolve(toy(methods=[{"method": "act", "checkpoint": imported.id}])), stored_in(tmp_path / "store")
    )
    assert plan.runs[0].method == "pac-act-plus"


@pytest.mark.parametrize(
    ("method", "settings", "refusal"),
    [
        (
            "act",
            {"act": {"replan_steps": 5}},
            r"act.replan_steps: must not be above act.chunk_size \(K = 4\)",
        ),
        (
            "pac-act",
            {"posttrain": {"chunk_steps": 5}},
            "posttrain.chunk_steps: is above the checkpoint's K = 4",
        ),
        ("act", {"evaluation": {"first_seed": 5}}, "evaluation.first_seed: .* overlap those of demos"),
        ("act", {"task": "toy-camera"}, "methods.0.checkpoint: was made for version 1 of toy"),
        ("diffusion", {}, "methods.0.checkpoint: is of the method act, not diffusion"),
    ],
)
def test_a_stored_checkpoint_keeps_its_limits(trained, tmp_path, method, settings, refusal):
    with pytest.raises(SpecError, match=refusal):
        again(trained, tmp_path, "act", method, **settings)


def test_a_stored_checkpoint_keeps_its_scene(tiny_run):
    methods = [{"method": "act", "checkpoint": tiny_run.plan.runs[0].checkpoint_job}]
    with pytest.raises(SpecError, match=r"scene\.image_size_px: must be 16, as in the stored job"):
        make_plan(resolve(tiny(methods=methods, scene={"image_size_px": 64})), stored_in(tiny_run.folder))


def test_without_true_states_teaching_is_switched_off_in_the_spec_or_refused(trained, tmp_path):
    imported = import_into(tmp_path / "store", trained.folder / trained.outputs().rows[0]["checkpoint"])
    raw = toy(methods=[{"method": "pac-act-plus", "checkpoint": imported.id}])
    run = LocalRun(resolve(raw), tmp_path / "run", [tmp_path / "store"])
    assert run.spec.methods[0].overrides["teaching"] == {"steps": 0}
    assert "teach" not in run.plan.runs[1].jobs
    for teaching, field in [
        ({"steps": 500}, r"teaching\.steps: must be 0"),
        ({"epochs": 5}, r"teaching\.epochs"),
    ]:
        with pytest.raises(SpecError, match=field):
            LocalRun(resolve(raw | {"teaching": teaching}), tmp_path / "run", [tmp_path / "store"])


def test_extend_and_post_train_from_it_give_specs_that_plan(trained):
    find, spec = stored_in(trained.folder), trained.spec.dump()
    extended = derive.extended(spec, trained.plan, 300, find)
    start, longer = make_plan(extended, find).runs
    assert start.checkpoint_job == checkpoint(trained, "pac-act-plus")
    assert list(longer.jobs) == ["pretrain", "posttrain", "evaluate"]
    for variant, method, stages in [
        ("act", "pac-act-plus", 4),
        ("pac-act-plus", "pac-act-plus", 3),
        ("diffusion", "act", 2),
    ]:
        chain = trained.plan.chain(checkpoint(trained, variant))
        plan = make_plan(resolve(derive.from_checkpoint(spec, chain, method, find)), find)
        assert plan.runs[0].last_job in trained.plan.jobs
        assert len(plan.runs[-1].jobs) == stages


def imported_policy(tmp_path, policy, **changes):
    policy.config = policy.config.model_copy(update=changes)
    save_policy(policy, tmp_path / "policy")
    return stored_in(tmp_path / "store")(import_into(tmp_path / "store", tmp_path / "policy").id)


def test_an_imported_checkpoint_is_tested_only_on_its_task_and_with_its_renderer(tmp_path):
    origin = {"task": "diamond", "task_version": 1, "renderer": "opengl"}
    stored = imported_policy(tmp_path, make_policy(), trained_on=origin)
    raw = derive.from_import(stored)
    assert (raw["task"], raw["scene"]) == ("diamond", {"image_size_px": 16, "renderer": "opengl"})
    for change, refusal in [
        ({"task": "contour"}, "trained on version 1 of diamond"),
        ({"scene": {"image_size_px": 16}}, r"scene\.renderer: must be opengl"),
    ]:
        with pytest.raises(SpecError, match=refusal):
            make_plan(resolve(raw | change), stored_in(tmp_path / "store"))


def test_an_imported_diffusion_policy_gets_a_spec_that_plans(tmp_path):
    stored = imported_policy(tmp_path, denoiser(Diffusion(sampling_steps=3)))
    runs = make_plan(resolve(derive.from_import(stored)), stored_in(tmp_path / "store")).runs
    assert [run.method for run in runs] == ["diffusion", "residual"]


def test_an_imported_checkpoint_that_observes_force_fits_its_task(tmp_path):
    run = LocalRun(
        resolve(tiny(methods=["act"], scene={"force": True}, validation={"horizon": 2})), tmp_path / "run"
    )
    for job_id in list(run.plan.jobs)[:2]:
        run.run(job_id, lambda event: None, lambda: False)
    job = import_into(tmp_path / "store", run.folder / "jobs" / job_id / "policy")
    raw = derive.from_import(stored_in(tmp_path / "store")(job.id))
    assert (raw["task"], raw["scene"]["force"]) == ("contour", True)
    assert make_plan(resolve(raw), stored_in(tmp_path / "store")).runs


def test_relative_actions_apply_to_an_imported_dataset(tmp_path, tiny_run):
    import json
    import shutil

    theirs = shutil.copytree(
        tiny_run.outputs().folders[tiny_run.plan.runs[0].jobs["collect"]] / "dataset", tmp_path / "set"
    )
    info = json.loads((theirs / "meta/info.json").read_text())
    (theirs / "meta/info.json").write_text(json.dumps(info | {"robot_type": "theirs"}))
    dataset = import_into(tmp_path / "store", theirs)
    for kind in ("relative", "absolute"):
        raw = tiny(methods=["act"], dataset=dataset.id, act={"actions": kind}, validation={"horizon": 2})
        run = LocalRun(resolve(raw), tmp_path / kind, [tmp_path / "store"])
        for job_id in list(run.plan.jobs)[:2]:
            run.run(job_id, lambda event: None, lambda: False)
        assert read_input_policy(run.folder / "jobs" / job_id / "policy").config.relative_actions == (
            kind == "relative"
        )


@pytest.mark.parametrize("channels", [[64], [64, 128, 256]])
def test_the_memory_check_counts_the_unet(channels):
    plan = make_plan(
        resolve(
            {
                "task": "contour",
                "methods": ["diffusion"],
                "diffusion": {"channels": channels},
                "act": {"width": 16},
            }
        )
    )
    counted = least_bytes(plan, plan.jobs[plan.runs[0].checkpoint_job])["diffusion.channels"]
    unet = denoiser(Diffusion(channels=channels)).model.unet
    with_gradients_and_moments = 4 * sum(parameter.nbytes for parameter in unet.parameters())
    assert 0.95 * with_gradients_and_moments < counted <= with_gradients_and_moments
