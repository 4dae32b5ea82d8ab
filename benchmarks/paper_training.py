"""The `paper` preset's pretraining, ready to take updates."""

from pathlib import Path

from pacact_engine.algorithms.imitation import Objective
from pacact_engine.algorithms.new_policy import new_policy
from pacact_engine.algorithms.pretraining import Pretraining
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Recipe


def paper_policy(folder: Path, size_px: int) -> tuple[Policy, Chunks, Recipe]:
    """Untrained, with two demonstrations."""
    scene = {"image_size_px": size_px, "renderer": "rays" if size_px < 100 else "opengl"}
    raw = {"task": "contour", "preset": "paper", "methods": ["act"], "scene": scene, "demos": {"episodes": 2}}
    run = LocalRun(resolve(raw), folder)
    jobs = run.plan.runs[0].jobs
    run.run(jobs["collect"], lambda _: None, lambda: False)
    dataset, job = Dataset(folder / "jobs" / jobs["collect"] / "dataset"), run.plan.jobs[jobs["pretrain"]]
    return *new_policy(job, dataset, open_frames(dataset, folder / "cache", 10**10)), job.recipe


def pretraining(policy: Policy, chunks: Chunks, recipe: Recipe) -> Pretraining:
    return Pretraining(policy, Objective(policy, chunks, recipe), recipe.pretrain, recipe.pretrain.updates, 0)
