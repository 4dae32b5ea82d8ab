"""A spec to its graph of stage jobs."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pacact_engine.errors import Problem, SpecError
from pacact_engine.spec.catalog import METHODS, STAGES, TASKS
from pacact_engine.spec.checking import SeedRange, seed_ranges
from pacact_engine.spec.experiment import EVERY_SEED, Spec
from pacact_engine.spec.fields import Settings
from pacact_engine.spec.fingerprint import fingerprint, tools
from pacact_engine.spec.resolve import Variant, variants
from pacact_engine.spec.settings import Recipe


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
    """Of an errand: a short job that a user asks for, outside any experiment."""

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(
            json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True).encode()
        ).hexdigest()[:20]

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.settings)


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
        return self.jobs.get("posttrain") or self.jobs.get("speedup") or self.jobs["pretrain"]


class Plan(Settings):
    jobs: dict[str, StageJob]
    """By id, inputs first. Stored datasets and checkpoints are among them, with their ancestors."""
    runs: tuple[Run, ...]
    stored: tuple[str, ...] = ()

    def chain(self, job_id: str | None) -> list[StageJob]:
        """A job after all that it was made from."""
        job = self.jobs.get(job_id or "")
        return [*self.chain(job.input), job] if job else []

    def describe(self, job_id: str) -> str:
        """A job in words, such as `Post-train pac-act, seed 22`, by the first run that needs it."""
        stage = self.jobs[job_id].stage
        if job_id in self.stored:
            return f"{STAGES[stage].title}, stored"
        run = next(run for run in self.runs if job_id in run.jobs.values())
        if stage == "collect":
            return f"Collect {self.jobs[job_id].recipe.demos.episodes:,} demonstrations"
        seed = f", seed {run.seed}" if len({one.seed for one in self.runs}) > 1 else ""
        return f"{STAGES[stage].title} {run.variant}{seed}"


FindStored = Callable[[str], StageJob | None]
"""Looks up a finished job by id."""


class _Planner:
    def __init__(self, spec: Spec, find_stored: FindStored, salt: str) -> None:
        self.spec, self.find_stored, self.salt = spec, find_stored, salt
        self.made_with = {stage: fingerprint(stage) for stage in STAGES}
        self.jobs: dict[str, StageJob] = {}
        self.found: dict[str, StageJob] = {}

    def add(
        self, stage: str, recipe: Recipe, seed: int | None, parent: str | None, method: str = "act"
    ) -> str:
        groups = (*STAGES[stage].groups, *METHODS[method].groups)
        before = self.jobs[parent] if parent else None
        seen = before.episode_seeds if before else ()
        own = [seeds for seeds in seed_ranges(recipe) if seeds.group in groups and seeds not in seen]
        if problems := [problem for seeds in own for old in seen if (problem := seeds.overlap(old))]:
            raise SpecError(*problems)
        chunk_size = recipe.act.chunk_size if stage == "pretrain" else before and before.chunk_size
        if stage == "posttrain" and chunk_size and recipe.posttrain.chunk_steps > chunk_size:
            raise SpecError(Problem("posttrain.chunk_steps", f"is above the checkpoint's K = {chunk_size}"))
        job = StageJob(
            stage=stage,
            task=self.spec.task,
            task_version=TASKS[self.spec.task].version,
            seed=seed,
            settings=recipe.model_dump(mode="json", include=set(groups)),
            input=parent,
            made_with=self.made_with[stage] | tools(stage, recipe),
            salt=self.salt,
            chunk_size=chunk_size,
            episode_seeds=(*seen, *own),
        )
        self.jobs[job.id] = job
        return job.id

    def stored(self, job_id: str, field: str, stages: tuple[str, ...], recipe: Recipe) -> str:
        job = self.find_stored(job_id)
        if job is None or job.stage not in stages:
            raise SpecError(Problem(field, f"no finished {' or '.join(stages)} job has the id {job_id}"))
        if (job.task, job.task_version) != (self.spec.task, TASKS[self.spec.task].version):
            raise SpecError(Problem(field, f"was made for version {job.task_version} of {job.task}"))
        for name, value in job.recipe.scene:
            if getattr(recipe.scene, name) != value:
                raise SpecError(Problem(f"scene.{name}", f"must be {value}, as in the stored job {job_id}"))
        self._keep(job)
        return job_id

    def _keep(self, job: StageJob) -> None:
        if job.input and (before := self.find_stored(job.input)):
            self._keep(before)
        self.jobs[job.id] = self.found[job.id] = job

    def start(self, variant: Variant, seed: int) -> dict[str, str]:
        """The jobs that lead to the variant's first policy. A stored checkpoint stands in for pretraining."""
        recipe = variant.recipe
        if variant.checkpoint:
            stages = tuple(name for name, stage in STAGES.items() if stage.trains)
            if not (job_id := variant.checkpoint.get(EVERY_SEED) or variant.checkpoint.get(str(seed))):
                raise SpecError(Problem("methods.checkpoint", f"has no job id for seed {seed}"))
            return {"pretrain": self.stored(job_id, "methods.checkpoint", stages, recipe)}
        if self.spec.dataset:
            dataset = self.stored(self.spec.dataset, "dataset", ("collect",), recipe)
        else:
            dataset = self.add("collect", recipe, None, None)
        return {"collect": dataset, "pretrain": self.add("pretrain", recipe, seed, dataset)}

    def runs(self, seed: int) -> list[Run]:
        runs: list[Run] = []
        for variant in sorted(variants(self.spec), key=lambda one: bool(METHODS[one.method].stage)):
            recipe = variant.recipe
            jobs = self.start(variant, seed)
            jobs["evaluate"] = self.add("evaluate", recipe, None, jobs["pretrain"])
            if not (stage := METHODS[variant.method].stage):
                runs.append(Run(variant=variant.label, method=variant.method, seed=seed, jobs=jobs))
                continue
            # A post-trained policy is always tested beside the checkpoint that it started from.
            before = next((run for run in runs if run.jobs["evaluate"] == jobs["evaluate"]), None)
            if before is None:
                before = Run(variant=f"{variant.label} (start)", method="act", seed=seed, jobs=jobs)
                runs.append(before)
            start = jobs["pretrain"]
            # Only pretraining leaves the demonstrations that a teacher needs.
            if (
                METHODS[variant.method].taught
                and recipe.teaching.steps
                and self.jobs[start].stage == "pretrain"
            ):
                start = self.add("teach", recipe, seed, start)
                jobs = {**jobs, "teach": start}
            trained = self.add(stage, recipe, seed, start, variant.method)
            jobs = {**jobs, stage: trained, "evaluate": self.add("evaluate", recipe, None, trained)}
            runs.append(
                Run(
                    variant=variant.label,
                    method=variant.method,
                    seed=seed,
                    jobs=jobs,
                    starts_from=before.variant,
                )
            )
        return runs


def make_plan(spec: Spec, find_stored: FindStored = lambda _: None, salt: str = "") -> Plan:
    planner = _Planner(spec, find_stored, salt)
    runs = tuple(run for seed in spec.seeds for run in planner.runs(seed))
    return Plan(jobs=planner.jobs, runs=runs, stored=tuple(planner.found))
