"""An uploaded `pacact run` folder is checked whole."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json, write_json
from pacact_engine.interop.importing.agreement import check_agreement
from pacact_engine.interop.importing.finding import find
from pacact_engine.planning.planner import make_plan
from pacact_engine.runtime.local import import_into
from pacact_engine.runtime.uploaded import read_whole_run
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve
from tests import lerobot_files as files
from tests.samples import DATA, run_locally, tiny, toy


class Upload:
    """A copy of the tiny run, as release 0.1.0 leaves one: without manifests, which would give away any edit."""

    def __init__(self, run, folder):
        self.root = shutil.copytree(
            run.folder, folder, ignore=shutil.ignore_patterns("manifest.json", "cache")
        )
        self.collect, self.pretrain, self.evaluate = (
            folder / "jobs" / run.plan.runs[0].jobs[stage] for stage in ("collect", "pretrain", "evaluate")
        )
        self.weights = self.pretrain / "policy/model.safetensors"

    def respecify(self, **changes):
        write_json(self.root / "spec.json", resolve(tiny(**changes)).dump())

    def relist(self, change):
        files.edit_json(self.root / "plan.json", runs=change(read_json(self.root / "plan.json")["runs"]))


def five_seeds(upload):
    seeds = [22, 23, 24, 25, 26]
    upload.respecify(seeds=seeds)
    upload.relist(lambda runs: [run | {"seed": seed} for seed in seeds for run in runs])


def null_latency(upload):
    inference = read_json(upload.evaluate / "result.json")["inference"]
    files.edit_json(upload.evaluate / "result.json", inference=inference | {"latency_p95_ms": None})


def expanding_steps(upload):
    zeros = pa.chunked_array([np.zeros(10**5)] * 20)
    pq.write_table(pa.table({"episode": zeros, "force_n": zeros}), upload.evaluate / "force-0-steps.parquet")


def shortened(table):
    def damage(upload):
        path = upload.evaluate / f"force-0-{table}.parquet"
        pq.write_table(pq.read_table(path).slice(1), path)

    return damage


DAMAGE = [
    (lambda upload: files.cut(upload.weights), "model.safetensors is cut off"),
    (lambda upload: upload.weights.unlink(), "model.safetensors is missing"),
    (lambda upload: files.without_tensor(upload.weights, "action.mean"), "has no 'action.mean'"),
    (lambda upload: upload.respecify(task="diamond"), "of the task contour, not diamond"),
    (lambda upload: upload.respecify(demos={"episodes": 200}), "ran with demos.episodes = 2,"),
    (lambda upload: upload.respecify(seeds=[22, 7]), r"act at the seeds \[22\], not \[22, 7\]"),
    (lambda upload: upload.respecify(methods=["act", "pac-act", "diffusion"]), "diffusion at the seeds"),
    (five_seeds, "lists act at seed 23, and its job .* has the seed 22"),
    (lambda upload: upload.relist(lambda runs: runs * 2), "act at seed 22 2 times"),
    (lambda upload: upload.relist(lambda runs: [runs[0] | {"variant": "act \ud800"}, runs[1]]), "surrogate"),
    (
        lambda upload: upload.relist(lambda runs: [runs[0] | {"variant": "best"}, runs[1]]),
        "no variant 'best'",
    ),
    (null_latency, "result.json: inference: lacks a latency"),
    (lambda upload: files.edit_json(upload.pretrain / "result.json", chosen_step="last"), "chosen_step"),
    (lambda upload: shutil.copy(upload.collect / "job.json", upload.pretrain), "of another job"),
    (expanding_steps, "force-0-steps.parquet expands to 32 MB"),
    (shortened("episodes"), "does not hold the job's 2 test episodes"),
    (shortened("steps"), "does not hold the steps of its episodes"),
    (lambda upload: (upload.evaluate / "force-0-poses.parquet").unlink(), "poses.parquet is missing"),
    (lambda upload: files.cut(next(upload.collect.rglob("*.mp4"))), "mp4 is cut off"),
]


@pytest.mark.parametrize(("damage", "words"), DAMAGE, ids=[words for _, words in DAMAGE])
def test_a_run_that_is_not_whole_is_refused_with_the_cause(tiny_run, tmp_path, damage, words):
    damage(upload := Upload(tiny_run, tmp_path / "run"))
    with pytest.raises(PacactError, match=words):
        read_whole_run(find(upload.root))


def test_the_manifest_gives_away_a_missing_layer(tiny_run, tmp_path):
    root = shutil.copytree(tiny_run.folder, tmp_path / "run")
    assert len(read_whole_run(find(root)).results) == len(tiny_run.plan.jobs)
    weights = root / tiny_run.outputs().rows[0]["checkpoint"] / "model.safetensors"
    files.without_tensor(weights, "model.action_head.bias")
    with pytest.raises(PacactError, match=r"is damaged: policy/model\.safetensors has .* bytes instead"):
        read_whole_run(find(root))


@pytest.mark.parametrize("path", sorted(DATA.parents[1].glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_every_examples_own_plan_agrees_with_it(path):
    spec = resolve(read_file(path))
    written = json.loads(json.dumps(spec.dump()))
    check_agreement(resolve(written), written, plan := make_plan(spec))
    with pytest.raises(PacactError, match="at the seeds"):
        check_agreement(spec, written, plan.model_copy(update={"runs": ()}))


def test_a_run_whose_condition_has_fewer_episodes_is_accepted(tmp_path):
    conditions = [{"name": "nominal"}, {"name": "late", "action_delay_steps": 1, "episodes": 2}]
    run = run_locally(toy(methods=["act"], evaluation={"episodes": 4, "conditions": conditions}), tmp_path)
    uploaded = read_whole_run(find(run.folder))
    assert list(uploaded.results.values()) == [run.outputs().results[job_id] for job_id in run.plan.jobs]


@pytest.mark.slow
def test_runs_of_every_kind_are_accepted_with_the_figures_that_they_had(tmp_path):
    def accepted(name, raw, *reuse):
        run = run_locally(raw, tmp_path / name, reuse)
        uploaded = read_whole_run(find(run.folder))
        assert list(uploaded.results.values()) == [run.outputs().results[job_id] for job_id in run.plan.jobs]
        return run

    first = accepted("methods", toy(methods=[name for name in METHODS if METHODS[name].policy]))
    stored = {"method": "pac-act", "checkpoint": first.plan.runs[0].jobs["pretrain"]}
    accepted("stored", toy(methods=[stored], seeds=[1, 2]), first.folder)
    dataset = import_into(tmp_path / "store", files.small_dataset(tmp_path / "set"))
    offline = {"task": "offline", "dataset": dataset.id, "methods": ["act"], "preset": "smoke"}
    accepted("offline", offline | {"pretrain": {"updates": 2}}, tmp_path / "store")
