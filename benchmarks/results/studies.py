"""A spec of the results page, and what has been run of it, which may lie in any number of run folders."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pacact_engine.analysis.outputs import JOBS, Outputs, curves_of
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.timed_curves import logged_rows
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import METRICS, PLAN, RESULT, SPEC
from pacact_engine.planning.plan import Plan, Run
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve


def read_outputs(folder: Path) -> Outputs:
    """Return the outputs of a run's folder, finished or not."""
    plan = Plan.model_validate(read_json(folder / PLAN))
    folders = {job_id: folder / JOBS / job_id for job_id in plan.jobs}
    results = {job_id: read_json(own / RESULT) for job_id, own in folders.items() if (own / RESULT).exists()}
    return Outputs(
        read_json(folder / SPEC),
        plan,
        results,
        folders,
        lambda job_id: curves_of(logged_rows(folders[job_id] / METRICS)),
    )


def _settings(plan: Plan, run: Run) -> dict[str, Any]:
    """Return all that a run's jobs read, as `group.setting`."""
    settings: dict[str, Any] = {}
    for job in plan.chain(run.last_job):
        settings["task"] = (job.task, job.task_version)
        for group, values in job.settings.items():
            settings |= {f"{group}.{key}": value for key, value in values.items()}
    return settings


@dataclass(frozen=True)
class Tested:
    """One variant at one training seed, whose test has finished."""

    folder: Path
    outputs: Outputs
    run: Run

    @property
    def rows(self) -> list[Row]:
        return self.outputs.rows_of(self.run)

    @property
    def commits(self) -> set[str]:
        """Those at which the test, and the jobs that led to it, ran."""
        results = [self.outputs.results.get(job.id, {}) for job in self.outputs.plan.chain(self.run.last_job)]
        return {result.get("software", {}).get("commit") or "unknown" for result in results}

    def row(self, protocol: str, condition: str | None = None) -> Row | None:
        """Return its result under a protocol and a condition, by default its first."""
        wanted = protocol, condition or self.rows[0]["condition"]
        return next((row for row in self.rows if (row["protocol"], row["condition"]) == wanted), None)


@dataclass
class Study:
    """A spec, and the tests that were found under its name."""

    spec: Spec
    found: dict[tuple[str, int], Tested] = field(default_factory=dict)
    """By variant and training seed."""

    @property
    def name(self) -> str:
        return str(self.spec.name)

    @cached_property
    def plan(self) -> Plan:
        """What the spec asks for."""
        return make_plan(self.spec)

    def add(self, tested: Tested) -> None:
        """Add a test. Of two different ones of a variant and seed, the page cannot choose the better."""
        run = tested.run
        earlier = self.found.setdefault((run.variant, run.seed), tested)
        if earlier.run.last_job != run.last_job:
            raise PacactError(
                f"{earlier.folder} and {tested.folder} hold different tests of {self.name}: {run.variant}, "
                f"seed {run.seed}. Give only one of them."
            )

    @property
    def seeds(self) -> list[int]:
        """The training seeds that the spec asks for, and any others that were run."""
        return sorted({*self.spec.seeds, *(seed for _, seed in self.found)})

    @property
    def variants(self) -> dict[str, list[Tested]]:
        """The tests of each variant that has any, in the spec's order, and each in the order of the seeds."""
        labels = [*(run.variant for run in self.plan.runs), *(variant for variant, _ in self.found)]
        tests = {
            label: [self.found[label, seed] for seed in self.seeds if (label, seed) in self.found]
            for label in labels
        }
        return {label: own for label, own in tests.items() if own}

    def _missing(self) -> Iterator[str]:
        absent: dict[str, list[int]] = {}
        for run in self.plan.runs:
            if (run.variant, run.seed) not in self.found:
                absent.setdefault(run.variant, []).append(run.seed)
        by_seeds: dict[str, list[str]] = {}
        for variant, seeds in absent.items():
            words = f"{'seed' if len(seeds) == 1 else 'seeds'} {', '.join(map(str, seeds))}"
            by_seeds.setdefault(words, []).append(f"`{short_label(variant)}`")
        for words, labels in by_seeds.items():
            yield f"`{self.name}` lacks {words} of {', '.join(labels)}."

    def _departures(self) -> list[str]:
        """Return the settings in which any test that was found differs from what the spec asks for today."""
        planned = {run.variant: _settings(self.plan, run) for run in self.plan.runs}
        paths = set()
        for (variant, _), tested in self.found.items():
            if variant in planned:
                used = _settings(tested.outputs.plan, tested.run)
                paths |= {
                    path
                    for path in {*used, *planned[variant]}
                    if used.get(path) != planned[variant].get(path)
                }
        return sorted(paths)

    def gaps(self) -> list[str]:
        """Return sentences on where the tests fall short of the spec, or depart from it."""
        if not self.found:
            return [f"`{self.name}` has not been run."]
        sentences = list(self._missing())
        asked = {run.variant for run in self.plan.runs}
        if extra := [f"`{short_label(variant)}`" for variant in self.variants if variant not in asked]:
            sentences.append(f"`{self.name}` does not list {', '.join(extra)}.")
        if paths := self._departures():
            sentences.append(
                f"`{self.name}` was run with other values than its spec gives for {', '.join(paths)}."
            )
        return sentences


def read_studies(specs: list[Path], folders: list[Path]) -> dict[str, Study]:
    """Return a study for each spec's file, with the tests of every run in the folders that has the spec's name."""
    studies = {path.stem: Study(resolve(read_file(path))) for path in specs}
    by_name = {study.name: study for study in studies.values()}
    for folder in folders:
        runs = sorted(plan.parent for plan in folder.rglob(PLAN) if plan.with_name(SPEC).exists())
        if not runs:
            raise PacactError(f"{folder} holds no folder of a `pacact run`.")
        for run_folder in runs:
            name = read_json(run_folder / SPEC)["name"]
            if name not in by_name:
                print(f"Left out {run_folder}: no table has a spec named {name}.")
                continue
            outputs = read_outputs(run_folder)
            for run in outputs.tested:
                by_name[name].add(Tested(run_folder, outputs, run))
    return studies
