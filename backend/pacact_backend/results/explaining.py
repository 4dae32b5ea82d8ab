"""The verdict on an experiment, and the next experiments that it points to."""

from fastapi import HTTPException

from pacact_backend.experiments import offers
from pacact_backend.results.schemas import Verdict
from pacact_backend.results.service import Loaded
from pacact_engine.analysis.findings import Findings
from pacact_engine.analysis.headline import GRADES, grade, leader
from pacact_engine.analysis.next_steps import NextStep, StepKind, next_steps
from pacact_engine.analysis.verdict import sentences


def verdict(loaded: Loaded) -> Verdict | None:
    """Return the verdict, or None before the first test. It is made again only when another job has finished."""
    outputs = loaded.outputs
    if outputs.tested and loaded.verdict is None:
        findings = Findings(outputs)
        best_grade = grade(leader(findings.lines))
        can_follow = offers.can_follow(outputs.spec["task"], outputs.plan)
        is_whole = len(outputs.tested) == len(outputs.plan.runs)
        loaded.verdict = Verdict(
            grade=best_grade,
            title=GRADES[best_grade],
            tested_runs=len(outputs.tested),
            runs=len(outputs.plan.runs),
            sentences=sentences(findings),
            next_steps=next_steps(findings) if can_follow and is_whole else [],
        )
    return loaded.verdict


def next_step(loaded: Loaded, kind: StepKind) -> NextStep:
    """Return one of the next experiments that the verdict offers."""
    current = verdict(loaded)
    for step in current.next_steps if current else []:
        if step.kind == kind:
            return step
    raise HTTPException(404, "This experiment's results do not point to that next experiment.")
