"""A changed setting either takes effect or is refused, for every setting and method."""

import hashlib
import random
from contextlib import suppress
from typing import Literal, get_args, get_origin

import pytest

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import read_json
from pacact_engine.planning.planner import Servers, make_plan
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.experiment import preset_spec
from pacact_engine.spec.groups import SettingsGroup
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import GROUPS, PATHS
from pacact_engine.spec.resolve import resolve, typed
from pacact_engine.spec.servers import Server
from pacact_engine.spec.variants import as_changes, settings_read
from tests.curves import without_wall_times
from tests.samples import DATA, run_locally, tiny, toy

SERVERS = Servers({"box": Server(address="ws://127.0.0.1:9")})
TRAINED = [name for name, method in METHODS.items() if method.policy]


def other_values(path, value):
    """Values that differ from `value`, some of which may be out of range."""
    group, _, key = path.partition(".")
    annotation = GROUPS[group].model_fields[key].annotation
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if choice != value]
    if isinstance(value, bool):
        return [not value]
    if path == "posttrain.steps":  # The toy's budget lies far below the least that pac-act-plus trains for.
        return [4 * value]
    if isinstance(value, int):
        return [2 * value or 2, value + 1, value // 2 or 3]
    if isinstance(value, float):
        return [value / 4 or 0.5, 2 * value or 0.1]
    return {
        "evaluation.conditions": [[{"name": "late", "action_delay_steps": 1}]],
        "evaluation.protocols": [["force"]],
        "diffusion.channels": [[24]],
        "pace.speeds": [[1.5]],
    }.get(path, [0.5])


def changes_of(task, method):
    """Every setting with the first other value that is accepted, or else with a refusal."""
    entry = {"method": method, "server": "box"} if METHODS[method].needs_server else method
    base = {"task": task, "methods": [entry]}
    usual = resolve(base)
    for path in PATHS:
        outcome = None
        for value in other_values(path, preset_spec(task, "quick").value(path)):
            try:
                outcome = resolve(merge(base, as_changes({path: value})))
                break
            except SpecError as error:
                outcome = outcome or error
        yield usual, path, outcome


def job_settings(spec):
    return [job.settings for job in make_plan(spec, servers=SERVERS).jobs.values()]


@pytest.mark.parametrize(
    ("task", "method"),
    [
        *(("contour", method) for method in [*TRAINED, "remote", "residual-remote"]),
        ("square", "pac-act-plus"),
        ("toy", "pac-act-plus"),
    ],
)
def test_a_change_reaches_a_job_or_is_refused_beside_its_field(task, method, monkeypatch):
    monkeypatch.setattr("pacact_engine.planning.fingerprint._code_digest", lambda *job: "")
    accepted = set()
    for base, path, outcome in changes_of(task, method):
        if isinstance(outcome, SpecError):
            assert path in [problem.field for problem in outcome.problems]
        else:
            assert job_settings(outcome) != job_settings(base), path
            accepted.add(path)
    assert accepted <= settings_read(base)
    assert len(accepted) > 0.9 * len(settings_read(base))


@pytest.mark.parametrize("method", TRAINED)
def test_a_job_reads_every_setting_that_it_holds(tmp_path, monkeypatch, method):
    run = LocalRun(resolve(toy(task="toy-camera", methods=[method])), tmp_path)
    read = set()

    def spy(group, name):
        if name in type(group).model_fields:
            read.add(f"{type(group).group}.{name}")
        return object.__getattribute__(group, name)

    held = {}
    for job_id, job in run.plan.jobs.items():
        held[job_id] = {f"{group}.{key}" for group, values in job.settings.items() for key in values}
        with monkeypatch.context() as patch:
            patch.setattr(SettingsGroup, "__getattribute__", spy, raising=False)
            run.run(job_id, lambda event: None, lambda: False)
        # ACT's config takes these from a dump, and a toy's first policy may have no failures to learn from.
        assert held[job_id] - read <= {
            "act.ensemble_decay",
            "failure_loss.imitate",
            "teaching.weak_factor",
        }, job.stage
        read.clear()


def outputs_digest(run):
    digest = hashlib.sha256()
    for job_id in run.plan.jobs:
        folder = run.folder / "jobs" / job_id
        for file in sorted(folder.rglob("*")):
            if file.suffix in (".safetensors", ".parquet", ".jsonl") and file.name != "latency.parquet":
                digest.update(without_wall_times(file.read_bytes()))
    return digest.hexdigest()


THRESHOLDS = {
    # These act only once something passes them, which nothing does in so short a run.
    *(
        "pretrain.max_grad_norm",
        "posttrain.max_grad_norm",
        "posttrain.clip",
        "posttrain.horizon",
        "posttrain.patience",
    ),
    *(
        "teaching.patience",
        "validation.horizon",
        "failures.attempts",
        "scene.image_size_px",
        "plus.budget_share",
    ),
    *("diffusion.ema_decay", "fact.ema_decay", "act.backbone"),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", TRAINED)
def test_every_accepted_change_changes_what_the_jobs_write(tmp_path, method):
    unchanged, first = [], None
    for base, path, outcome in changes_of("toy-camera", method):
        first = first or run_locally(base.dump(), tmp_path / "base")
        if not isinstance(outcome, SpecError) and path not in THRESHOLDS:
            changed = run_locally(outcome.dump(), tmp_path / path, [first.folder])
            if outputs_digest(changed) == outputs_digest(first):
                unchanged.append(path)
    assert unchanged == []


@pytest.mark.parametrize(
    ("raw", "field", "reason"),
    [
        (
            {"methods": ["diffusion"], "sweep": {"act.chunk_size": [8, 16]}},
            "sweep.act.chunk_size",
            "on diffusion",
        ),
        (
            {"task": "offline", "dataset": "0" * 20, "act": {"actions": "relative"}},
            "act.actions",
            "arm's tip",
        ),
        (
            {"task": "toy", "randomise": {"friction_scale": 2}},
            "randomise.friction_scale",
            "does not implement",
        ),
        (
            {"task": "toy", "evaluation": {"conditions": [{"lighting_scale": 2}]}},
            "evaluation.conditions",
            "without cameras",
        ),
        ({"reward": {"sparse": True, "time": 1}}, "reward.time", "while reward.sparse is on"),
        (
            {"posttrain": {"beta1": 1}, "sweep": {"posttrain.beta1": [2, 3]}},
            "posttrain.beta1",
            "while it is swept",
        ),
        ({"validation": {"horizon": 700}}, "validation.horizon", "horizon of 600"),
        (
            {
                "posttrain": {"steps": 19_000},
                "methods": [{"method": "pac-act", "overrides": {"posttrain": {"steps": 20_000}}}],
            },
            "posttrain.steps",
            "because pac-act overrides it",
        ),
        (
            {"methods": ["pac-act", {"method": "act", "overrides": {"reward": {"time": 1}}}]},
            "methods.1.overrides.reward.time",
            "on act",
        ),
        (
            {"methods": [{"method": "act", "checkpoint": "0" * 20}], "act": {"width": 8}},
            "act.width",
            "stored checkpoint",
        ),
    ],
)
def test_a_refusal_says_why_the_setting_has_no_effect(raw, field, reason):
    with pytest.raises(SpecError) as refusal:
        resolve({"task": "contour", **raw})
    [problem] = refusal.value.problems
    assert problem.field == field
    assert reason in problem.message


@pytest.mark.parametrize("printed", sorted((DATA / "specs/0.1.0").glob("*.json")), ids=lambda path: path.stem)
def test_a_spec_that_the_first_release_printed_stays_valid_and_means_the_same(printed):
    stored = read_json(printed)
    spec = resolve(stored["printed"])
    meant = resolve(stored["meant"])
    assert (spec.methods, spec.sweep, spec.seeds) == (meant.methods, meant.sweep, meant.seeds)
    assert {path: spec.value(path) for path in meant.given} == {
        path: meant.value(path) for path in meant.given
    }
    # What its jobs read stays as it was printed, though the preset has changed since.
    values = spec.dump()
    for group, key in (path.split(".") for path in settings_read(spec)):
        if key in stored["printed"].get(group, {}) and spec.value(f"{group}.{key}") != meant.value(
            f"{group}.{key}"
        ):
            assert values[group][key] == stored["printed"][group][key] or key == "conditions"
    if "augment.brightness" in settings_read(spec):
        assert (spec.augment.brightness, spec.act.camera_tokens) == (0, "grid")
    if "randomise.lighting_scale" in settings_read(spec):
        assert spec.randomise.lighting_scale == 1
    assert resolve(spec.dump()) == spec


SMALL = {
    "scene.image_size_px": [16, 17],
    "demos.episodes": [1, 2],
    "act.chunk_size": [1, 2, 5],
    "act.replan_steps": [1, 2],
    "act.ensemble_decay": [None, 0.1],
    "act.observation_steps": [1, 3],
    "act.width": [8, 12],
    "act.heads": [1, 3, 4],
    "act.cvae_layers": [0, 1],
    "act.dropout": [0, 0.5],
    "pretrain.updates": [1, 2],
    "pretrain.batch_size": [1, 3],
    "pretrain.early_share": [0, 1],
    "pretrain.validations": [1, 5],
    "diffusion.chunk_size": [1, 2, 8],
    "diffusion.replan_steps": [1],
    "diffusion.channels": [[8], [8, 8], [8, 8, 8, 8], [8, 16]],
    "diffusion.kernel": [1, 15],
    "diffusion.noise_levels": [2, 4],
    "diffusion.sampling_steps": [1, 2],
    "fact.chunk_size": [1, 5],
    "fact.replan_steps": [1],
    "fact.executed_action": [True, False],
    "failures.attempts": [1, 2],
    "sampling.candidates": [1, 2],
    "teaching.steps": [0, 1],
    "teaching.environments": [1, 2],
    "teaching.student_share": [0, 1],
    "pace.speeds": [[1], [50]],
    "posttrain.steps": [1, 9],
    "posttrain.chunk_steps": [1],
    "posttrain.environments": [1, 2],
    "posttrain.rollout_chunks": [1, 2],
    "posttrain.minibatch": [1],
    "posttrain.critic_warmup": [0],
    "posttrain.horizon": [1, 5],
    "posttrain.critic_keeps_decoder": [False, True],
    "validation.episodes": [1],
    "validation.horizon": [1, 3],
    "evaluation.episodes": [1],
}


@pytest.mark.parametrize("seed", range(14))
def test_a_small_spec_is_refused_or_runs_or_fails_with_a_plain_reason(tmp_path, seed):
    rng = random.Random(seed)
    raw = toy(task=rng.choice(["toy", "toy-camera"]), methods=[TRAINED[seed % len(TRAINED)]])
    for _ in range(200):
        values = {path: rng.choice(choices) for path, choices in SMALL.items()}
        with suppress(SpecError):
            read = settings_read(typed(merge(raw, as_changes(values))))
            spec = resolve(merge(raw, as_changes({path: values[path] for path in values if path in read})))
            break
    # Anything but a `PacactError` would reach the user as a traceback.
    with suppress(PacactError):
        assert run_locally(spec.dump(), tmp_path).outputs().rows


def test_a_unet_whose_norm_would_have_one_value_is_refused():
    unet = {"chunk_size": 8, "channels": [8, 8, 8, 8]}
    with pytest.raises(SpecError, match=r"diffusion\.channels: leave one value"):
        resolve(tiny(methods=["diffusion"], diffusion=unet, pretrain={"batch_size": 1}))
