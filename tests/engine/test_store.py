"""`pacact run` takes no damaged output, from its own folder or from another. The stages are made up."""

import shutil

import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.core.layout import MANIFEST
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.manifest import write_manifest
from pacact_engine.runtime.store import LocalStore, damage_in
from tests.service.store_lab import STEPS, WEIGHTS, cut_off


@pytest.fixture
def run(tiny_run, tmp_path):
    """A copy of a real run, and the ids of its first variant's jobs."""
    shutil.copytree(tiny_run.folder / "jobs", tmp_path / "run/jobs")
    return tmp_path / "run", tiny_run.plan.runs[0].jobs


def to_run(plan, folder, others=(), original=None):
    """Return the stages that have to run, and the log. `original` has what running a job gives."""
    store, stages, log = LocalStore(plan, folder, others, reuse=True), [], []
    for job_id, job in plan.jobs.items():
        if not store.provide(job_id, log.append):
            stages.append(job.stage)
            shutil.copytree(original / "jobs" / job_id, folder / "jobs" / job_id)
    return stages, " ".join(log)


@pytest.mark.parametrize("has_manifests", [True, False])
@pytest.mark.parametrize("is_reused", [True, False])
def test_damaged_output_is_made_again_with_its_test(tiny_run, run, tmp_path, is_reused, has_manifests):
    folder, jobs = run
    for manifest in () if has_manifests else folder.glob(f"jobs/*/{MANIFEST}"):
        manifest.unlink()
    assert to_run(tiny_run.plan, folder) == ([], "")
    cut_off(folder / "jobs" / jobs["pretrain"] / WEIGHTS)
    out, others = (tmp_path / "out", [folder]) if is_reused else (folder, [])
    stages, log = to_run(tiny_run.plan, out, others, tiny_run.folder)
    assert (stages, WEIGHTS in log) == (["pretrain", "evaluate"], True)
    assert not any(damage_in(out / "jobs" / key, job.stage) for key, job in tiny_run.plan.jobs.items())
    assert len(list(folder.glob("damaged/*"))) == (0 if is_reused else 2)


def test_a_whole_copy_in_another_folder_mends_a_run(tiny_run, run):
    folder, jobs = run
    (folder / "jobs" / jobs["evaluate"] / STEPS).unlink()
    assert to_run(tiny_run.plan, folder, [tiny_run.folder]) == ([], "")
    assert (folder / "jobs" / jobs["evaluate"] / STEPS).exists()


def test_a_test_of_other_weights_under_the_same_id_is_not_reused(tiny_run, run):
    folder, jobs = run
    (folder / "jobs" / jobs["pretrain"] / WEIGHTS).write_bytes(b"trained on a GPU")
    write_manifest(folder / "jobs" / jobs["pretrain"])
    shutil.rmtree(folder / "jobs" / jobs["evaluate"])
    assert to_run(tiny_run.plan, folder, [tiny_run.folder], tiny_run.folder)[0] == ["evaluate"]


def test_a_stored_checkpoint_is_refused_if_it_is_damaged_but_not_for_its_dataset(tiny_run, run, tmp_path):
    folder, jobs = run
    chain = {job.id: job for job in tiny_run.plan.chain(jobs["evaluate"])}
    plan = Plan(jobs=chain, runs=tiny_run.plan.runs[:1], stored=(jobs["collect"], jobs["pretrain"]))
    shutil.rmtree(folder / "jobs" / jobs["collect"] / "dataset")
    assert to_run(plan, tmp_path / "first", [folder]) == ([], "")
    (folder / "jobs" / jobs["pretrain"] / WEIGHTS).unlink()
    with pytest.raises(PacactError, match=f"{WEIGHTS} is missing"):
        to_run(plan, tmp_path / "second", [folder])
