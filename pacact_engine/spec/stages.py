"""The kinds of job."""

from dataclasses import dataclass

IMITATION = "imitation"
IMITATION_WITH_FAILURES = "imitation-with-failures"
"""The algorithms of the stage `pretrain`. The second also learns from the failures of the first one's policy."""
RENDER_EPISODE = "film"
"""Stored jobs name the stage so."""
TRACE_DEMOS = "trace"
TRIAL_FILES = "trial"
"""It never runs. Its output is a real trial's force log and video, as they were sent."""


@dataclass(frozen=True)
class StageInfo:
    """What the queue and the pages know of a kind of job."""

    title: str
    implementation: str
    """The module whose `run(job, context)` does the work."""
    unit: str = ""
    """What its progress counts."""
    uses_gpu: bool = False
    trains: bool = False
    """Whether its output is a checkpoint."""


def _stage(
    title: str, module: str, unit: str = "", uses_gpu: bool = False, trains: bool = False
) -> StageInfo:
    return StageInfo(title, f"pacact_engine.stages.{module}", unit, uses_gpu, trains)


STAGES = {
    "collect": _stage("Collect", "collect", "episodes"),
    "pretrain": _stage("Pretrain", "pretrain", "updates", uses_gpu=True, trains=True),
    "failures": _stage("Collect failures", "failures", "attempts", uses_gpu=True),
    "imitate": _stage("Pretrain further", "improve", "updates", uses_gpu=True, trains=True),
    "teach": _stage("Teach", "improve", "steps", uses_gpu=True, trains=True),
    "posttrain": _stage("Post-train", "improve", "steps", uses_gpu=True, trains=True),
    "speedup": _stage("Speed up", "improve", "searches", uses_gpu=True, trains=True),
    "evaluate": _stage("Evaluate", "evaluate", "episodes", uses_gpu=True),
    "connect": _stage("Connect to", "connect"),
    "dataset": _stage("Import dataset", "dataset", "episodes"),
    "checkpoint": _stage("Import checkpoint", "checkpoint", trains=True),
    "cell": _stage("Import cell", "cell"),
    "export": _stage("Export", "export"),
    "preview": _stage("Preview", "preview"),
    RENDER_EPISODE: _stage("Render an episode", "render_episode"),
    TRACE_DEMOS: _stage("Trace the demonstrations", "trace_demos"),
    "survey": _stage("Check the cameras", "survey", "episodes"),
    TRIAL_FILES: StageInfo("A real trial's files", implementation=""),
}
