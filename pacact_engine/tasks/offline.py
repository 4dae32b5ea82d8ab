"""The stand-in for a task, for a dataset that fits none."""

from pacact_engine.spec.task_info import TaskInfo

NO_TASK = TaskInfo(
    title="No task",
    summary="Pretrain on an imported dataset, and validate on its held-out episodes.",
    implementation="",
    control_hz=0,
    horizon=0,
    inputs={},
    action_size=0,
    action="as the dataset stores them",
    state="as the dataset stores it",
    has_force=False,
    default_methods=("act",),
    unused=("validation", "evaluation"),
    settings={"pretrain": {"early_share": 0, "validations": 5}, "failures": {"episodes": 0}},
)
