import json
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

from pacact_engine.algorithms import episode_log
from pacact_engine.analysis.episodes import Episodes
from pacact_engine.core.errors import DivergedError, PacactError
from pacact_engine.data.dataset import Dataset
from pacact_engine.evaluation import selection
from pacact_engine.inference import load_policy
from pacact_engine.runtime import context, local
from pacact_engine.runtime.context import StoppedError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from pacact_engine.stages import collect, evaluate
from tests.curves import without_wall_times
from tests.samples import make_policy, quiet_context, run_locally, tiny, without_timings

EVERY_KIND_OF_STATE = tiny(
    methods=["pac-act-plus", "fact"],
    scene={"force": True},
    act={"dropout": 0.1, "tip_history": 2, "observation_steps": 2},
    randomise={
        "friction_scale": 2,
        "camera_turn_deg": 2,
        "image_noise": 5,
        "observation_delay_steps": 2,
        "action_delay_steps": 1,
    },
    pretrain={"updates": 5},
    teaching={"steps": 500, "environments": 3, "teacher_updates": 5, "batch_size": 8},
    plus={"budget_share": 1},
    evaluation={"protocols": ["force"], "conditions": [{"name": "a"}, {"name": "b", "part_height_mm": 1}]},
)


def contents(run):
    """Every output file's bytes, without the timings."""
    paths = [
        path for path in (run.folder / "jobs").rglob("*") if path.is_file() and path.name != "latency.parquet"
    ]
    read = {
        "result.json": lambda content: without_timings(json.loads(content)),
        "metrics.jsonl": without_wall_times,
        "manifest.json": lambda content: list(json.loads(content)),
    }
    return {path.relative_to(run.folder): read.get(path.name, bytes)(path.read_bytes()) for path in paths}


def one_episode_at_a_time(patch):
    """So that every stage has several iterations to stop between."""
    patch.setattr(episode_log, "_MAX_BATCH", 1)
    patch.setattr(evaluate, "_BATCH", 1)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        one_episode_at_a_time(patch)
        return contents(run_locally(EVERY_KIND_OF_STATE, tmp_path_factory.mktemp("unbroken")))


@pytest.mark.slow
def test_stages_stopped_after_every_iteration_equal_those_never_stopped(tmp_path, monkeypatch, unbroken):
    one_episode_at_a_time(monkeypatch)
    run, stopped = LocalRun(resolve(EVERY_KIND_OF_STATE), tmp_path), set()
    for job_id, job in run.plan.jobs.items():
        for _ in range(20):
            try:
                run.run(job_id, lambda event: None, lambda: True)
                break
            except StoppedError:
                stopped.add(job.stage)
    assert stopped == {"collect", "pretrain", "failures", "teach", "posttrain", "evaluate"}
    assert contents(run) == unbroken


@pytest.mark.slow
def test_a_crash_and_a_cut_off_checkpoint_fall_back_to_the_one_before(tmp_path, monkeypatch, unbroken):
    one_episode_at_a_time(monkeypatch)
    monkeypatch.setattr(local, "Context", partial(context.Context, checkpoint_interval_s=0))
    run = LocalRun(resolve(EVERY_KIND_OF_STATE), tmp_path)
    for job_id, job in run.plan.jobs.items():
        if job.stage in ("pretrain", "teach", "posttrain"):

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


def test_in_pretraining_a_later_checkpoint_wins_unless_it_is_clearly_slower(tiny_run, tmp_path):
    job = tiny_run.plan.jobs[tiny_run.plan.runs[0].checkpoint_job]
    row = tiny_run.outputs().results[job.id]["validation"]
    table = {"episode": np.arange(1)}
    for tolerance, chosen in [(0.05, 2), (0.0, 1)]:
        selector = selection.SimulatorSelector(job, quiet_context(tmp_path), make_policy(), tolerance)
        for update, steps in enumerate([232, 234, 260], start=1):
            selector.consider(
                update, selection.Validated(Episodes(table, table, table), row | {"mean_steps": steps})
            )
        assert selector.finish()["chosen_step"] == chosen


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


@pytest.mark.parametrize("task", ["diamond", "cross"])
def test_every_method_and_ablation_runs_from_the_true_state(tmp_path, task):
    ablated = {
        "posttrain": {"critic_keeps_decoder": True, "actor_samples_latent": True},
        "reward": {"sparse": True},
    }
    methods = ["act-fast", "step-ppo"] if task == "diamond" else [{"method": "pac-act", "overrides": ablated}]
    raw = tiny(
        task=task,
        scene={"observe": "true-state"},
        methods=methods,
        posttrain={"steps": 140, "validations": 1},
    )
    outputs = run_locally(raw, tmp_path).outputs()
    assert {row["method"] for row in outputs.rows} > {"act"}
    config = load_policy(tmp_path / outputs.rows[-1]["checkpoint"]).config
    assert (config.cameras, config.tip_history) == ([], 6 if task == "cross" else 0)
    assert config.executed_steps == (1 if task == "diamond" else 8)


def test_latency_figures_follow_from_the_saved_calls(tiny_run):
    row = tiny_run.outputs().rows[0]
    calls = sorted(pq.read_table(tiny_run.folder / row["latency_file"])["latency_ms"].to_pylist())
    assert (row["latency_calls"], row["latency_mean_ms"]) == (
        len(calls),
        pytest.approx(sum(calls) / len(calls)),
    )
    assert calls[-2] <= row["latency_p99_ms"] <= calls[-1]
    assert row["latency_over_period"] == sum(call > 100 for call in calls)


@pytest.mark.parametrize(
    "changes",
    [
        {"methods": ["act"], "act": {"cvae_layers": 0}},
        {
            "methods": ["diffusion", "fact"],
            "scene": {"observe": "true-state"},
            "diffusion": {"channels": [8], "ema_decay": 0},
        },
        {
            "methods": ["fact"],
            "fact": {"executed_action": False, "future": False, "chunk_size": 7, "replan_steps": 3},
        },
    ],
)
def test_a_network_trains_with_any_of_its_parts_left_out(tmp_path, changes):
    without_failures = {"failures": {"episodes": 0}} if "fact" in changes["methods"] else {}
    run = LocalRun(resolve(tiny(**changes, **without_failures, validation={"horizon": 9})), tmp_path)
    for job_id, job in run.plan.jobs.items():
        if job.stage != "evaluate":
            run.run(job_id, lambda event: None, lambda: False)
    assert {run.outputs().results[one.checkpoint_job]["updates"] for one in run.plan.runs} == {12}
