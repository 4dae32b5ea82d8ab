"""Speed up: choose, on validation, the best fixed speed at which to play the pretrained policy's chunks."""

from typing import Any

from pacact_engine.core.layout import POLICY
from pacact_engine.evaluation.selection import Selector
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.policy import choose_device
from pacact_engine.runtime.context import Context


def run(job: StageJob, context: Context) -> dict[str, Any]:
    context.restore()  # The search is short, so it saves nothing and starts over.
    pretrained = read_policy(context.input / POLICY, choose_device())
    selector = Selector(job, context, pretrained.without_cvae(pretrained.config.executed_steps, paced=True))
    speed = selector.choose_speed(job.recipe.pace.speeds)
    context.progress(1, 1, dict)
    return {"speed": speed, **selector.finish()}
