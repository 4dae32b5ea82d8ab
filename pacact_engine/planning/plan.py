"""An experiment as a graph of stage jobs."""

import hashlib
import json
from functools import cached_property
from typing import Any

from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.checking import SeedRange
from pacact_engine.spec.fields import Settings
from pacact_engine.spec.settings import Recipe

DRAFT = "draft"
"""Among a run's jobs: the first pretraining, whose policy makes the failures for the second."""
IMPORTS = ("dataset", "checkpoint")
"""The stages whose output was made elsewhere. Their arguments say what it is."""


class StageJob(Settings):
    """All that decides a stage's output. An id has one output, so an input's id stands for its content."""

    stage: str
    task: str
    task_version: int
    seed: int | None
    settings: dict[str, Any]
    input: str | None
    """The id of the job whose output this one reads."""
    made_with: dict[str, str]
    salt: str
    """Not empty when the user asked for no reuse."""
    chunk_size: int | None
    """K of the policy that the job makes or reads."""
    episode_seeds: tuple[SeedRange, ...]
    """The episodes that this job and its ancestors have seen."""
    arguments: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    """What no setting says: a policy server, an import's facts, or what an errand is to do."""

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(
            json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True).encode()
        ).hexdigest()[:20]

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.settings)

    @property
    def family(self) -> str:
        """Of the policy that the job makes."""
        usual = self.arguments.get("family", "act")
        return next((name for name in ("diffusion", "fact") if name in self.settings), usual)

    @property
    def updates(self) -> int:
        """Of pretraining."""
        factor = 1 if self.family == "act" else getattr(self.recipe, self.family).update_factor
        return max(1, round(factor * self.recipe.pretrain.updates))


class Run(Settings):
    """One variant at one training seed, and the ids of its jobs by stage."""

    variant: str
    method: str
    seed: int
    jobs: dict[str, str]
    starts_from: str | None = None
    """The variant that holds the checkpoint from which this one was post-trained."""

    @property
    def checkpoint_job(self) -> str:
        return next(
            self.jobs[key] for key in ("posttrain", "speedup", "pretrain", "connect") if key in self.jobs
        )

    @property
    def last_job(self) -> str:
        """Its test, if it has a task to be tested on."""
        return self.jobs.get("evaluate") or self.checkpoint_job


class Plan(Settings):
    jobs: dict[str, StageJob]
    """By id, inputs first. Stored datasets and checkpoints are among them, with their ancestors."""
    runs: tuple[Run, ...]
    stored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Finished jobs that Resume kept in their place, although today's code would make other ones."""
    retired: tuple[str, ...] = ()
    """The jobs of finished runs that Resume could not carry on from, and kept beside the new ones."""

    def chain(self, job_id: str | None) -> list[StageJob]:
        """A job after all that it was made from."""
        job = self.jobs.get(job_id or "")
        return [*self.chain(job.input), job] if job else []

    def describe(self, job_id: str) -> str:
        """A job in words, such as `Post-train pac-act, seed 22`, by the first run that needs it."""
        stage = self.jobs[job_id].stage
        if stage in (*IMPORTS, "connect"):
            return f"{STAGES[stage].title} {self.jobs[job_id].arguments['name']}"
        if job_id in self.stored:
            return f"{STAGES[stage].title}, stored"
        run = next(run for run in self.runs if job_id in run.jobs.values())
        if stage == "collect":
            return f"Collect {self.jobs[job_id].recipe.demos.episodes:,} demonstrations"
        seed = f", seed {run.seed}" if len({one.seed for one in self.runs}) > 1 else ""
        title = {"failures": "Collect failures of"}.get(stage, STAGES[stage].title)
        return f"{title} {run.variant}{seed}" + ", first round" * (run.jobs.get(DRAFT) == job_id)
