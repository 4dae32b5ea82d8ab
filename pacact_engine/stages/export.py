"""Export: write a checkpoint as a LeRobot folder or an ONNX file."""

from typing import Any

from pacact_engine.core.layout import EXPORTED, POLICY
from pacact_engine.interop.exporting.writing import export
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context


def run(job: StageJob, context: Context) -> dict[str, Any]:
    export(context.input / POLICY, job.arguments["kind"], context.folder / EXPORTED)
    return {}
