"""The lab's task, as pacact's own processes know it."""

from pathlib import Path

from pacact_engine.isolation.environment import PythonEnvironment
from pacact_engine.spec.task_info import Isolation
from pacact_engine.tasks.isolated.describing import isolated_task

ENVIRONMENT = PythonEnvironment(name="apart", requirements=Path(__file__).with_name("requirements.txt"))
SLIDER = isolated_task(
    Isolation(environment=ENVIRONMENT, simulator="pacact_apart.simulator:Slider"),
    title="Slider",
    summary="Slide a point to 1.",
    control_hz=10,
    horizon=20,
    inputs={"observation.state": (1,), "observation.images.top": (8, 8, 3)},
    action_size=1,
    action="the distance to slide",
    action_limits=((-1,), (1,)),
    has_true_state=True,
)
