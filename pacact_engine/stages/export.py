"""Export: write a checkpoint as a LeRobot folder or an ONNX file."""

from typing import Any

from pacact_engine.context import Context
from pacact_engine.exporting.writing import export
from pacact_engine.layout import EXPORTED, POLICY
from pacact_engine.spec.plan import StageJob


def run(job: StageJob, context: Context) -> dict[str, Any]:
    export(context.input / POLICY, job.arguments["kind"], context.folder / EXPORTED)
    return {}
