import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from pacact_engine import context
from pacact_engine.context import StoppedError
from pacact_engine.data.dataset import Dataset
from pacact_engine.errors import DivergedError, PacactError
from pacact_engine.inference import load_policy
from pacact_engine.local import LocalRun
from pacact_engine.spec.resolve import resolve
from pacact_engine.stages import collect, evaluate
from tests.samples import run_locally, tiny

WITH_DROPOUT = tiny(
    methods=["pac-act"],
    act={"dropout": 0.1},
    pretrain={"updates": 5},
    evaluation={"protocols": ["force"], "conditions": [{"name": "a"}, {"name": "b", "part_height_mm": 1}]},
)


def contents(run):
    """Every output file's bytes, without the timings."""
    files = {}
    for path in filter(Path.is_file, (run.folder / "jobs").rglob("*")):
        content = path.read_bytes()
        files[path.relative_to(run.folder)] = (
            json.loads(content) | {"seconds": 0} if path.name == "result.json" else content
        )
    return files


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # One episode at a time, so that every stage has several iterations to stop between.
        patch.setattr(collect, "_MAX_BATCH", 1)
        patch.setattr(evaluate, "_BATCH", 1)
        yield contents(run_locally(WITH_DROPOUT, tmp_path_factory.mktemp("unbroken")))


def test_stages_stopped_after_every_iteration_equal_those_never_stopped(tmp_path, unbroken):
    run, stopped = LocalRun(resolve(WITH_DROPOUT), tmp_path), set()
    for job_id, job in run.plan.jobs.items():
        for _ in range(20):
            try:
                run.run(job_id, lambda event: None, lambda: True)
                break
            except StoppedError:
                stopped.add(job.stage)
    assert stopped == {"collect", "pretrain", "posttrain", "evaluate"}
    assert contents(run) == unbroken


def test_a_crash_and_a_cut_off_checkpoint_fall_back_to_the_one_before(tmp_path, monkeypatch, unbroken):
    monkeypatch.setattr(context, "CHECKPOINT_INTERVAL_S", 0)
    run = LocalRun(resolve(WITH_DROPOUT), tmp_path)
    for job_id, job in run.plan.jobs.items():
        if job.stage in ("pretrain", "posttrain"):

            def crash_at_the_end(event):
                if event["type"] == "progress" and event["done"] == event["total"]:
                    raise SystemError

            with pytest.raises(SystemError):
                run.run(job_id, crash_at_the_end, lambda: False)
            latest = tmp_path / "jobs" / job_id / "resume.safetensors"
            latest.write_bytes(latest.read_bytes()[:-100])
            events = []
            run.run(job_id, events.append, lambda: False)
            assert next(event["rows"] for event in events if event["type"] == "history")
        run.run(job_id, lambda event: None, lambda: False)
    assert contents(run) == unbroken


def test_demonstrations_record_the_clean_plan_and_end_in_success(tiny_run):
    dataset = Dataset(tiny_run.folder / "jobs" / tiny_run.plan.runs[0].jobs["collect"] / "dataset")
    assert np.flatnonzero(dataset.column("next.done")).tolist() == (np.cumsum(dataset.lengths) - 1).tolist()
    sliding = dataset.column("action")[100 : dataset.lengths[0]]
    assert np.ptp(sliding[:, 2]) == 0
    assert 0.3 <= 6 - 1e3 * sliding[0, 2] <= 0.5
    assert np.ptp(dataset.column("sensor.wrench")[100 : dataset.lengths[0], 0]) > 3


def test_the_pretrained_policy_is_a_candidate_and_the_best_is_kept(tiny_run):
    outputs, job = tiny_run.outputs(), tiny_run.plan.runs[1].jobs["posttrain"]
    validated = outputs.curves(job)["validation/steps"]
    assert validated.steps[0] == 0
    assert outputs.results[job]["chosen_step"] in validated.steps
    assert outputs.results[job]["validation"]["mean_steps"] == validated.values.min()


@pytest.mark.parametrize(
    ("stage", "setting", "curve"),
    [("pretrain", "learning_rate", "imitation/l1"), ("posttrain", "actor_learning_rate", "ppo/kl")],
)
def test_a_run_that_diverges_says_so_and_keeps_its_curves_and_a_good_checkpoint(
    tmp_path, tiny_run, stage, setting, curve
):
    raw = tiny(**{stage: {setting: 1e6}})
    with pytest.raises(DivergedError, match=f"lower {stage}.{setting}"):
        run_locally(raw, tmp_path, [tiny_run.folder])
    run = LocalRun(resolve(raw), tmp_path)
    job = run.plan.runs[1].jobs[stage]
    curves = run.report().curves(job)
    assert np.isnan(curves[curve].values[-1])
    assert any(np.isfinite(one.values).any() for one in curves.values())
    assert (tmp_path / "figures/learning-curve.png").exists()
    load_policy(tmp_path / "jobs" / job / "policy")
    weights = load_file(tmp_path / "jobs" / job / "policy/model.safetensors")
    assert max(np.abs(value).max() for value in weights.values()) < 100


def test_a_demonstrator_that_cannot_succeed_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "_demonstrate", lambda *_: [])
    with pytest.raises(PacactError, match="only 0 of 28 attempts"):
        run_locally(tiny(), tmp_path)
