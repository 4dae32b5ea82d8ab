"""A task that any learner solves in seconds: move a point in the plane to a goal. It needs no simulator."""

from dataclasses import replace

from pacact_engine.spec.task_info import TaskInfo

SIDE_PX = 16

TOY = TaskInfo(
    title="Toy",
    summary="Move a point to its goal.",
    implementation="pacact_toy.task:Toy",
    control_hz=10,
    horizon=24,
    inputs={"observation.state": (2,), "observation.environment_state": (2,)},
    action_size=2,
    action="velocity, from -1 to 1",
    signals={"distance": "m"},
    has_force=False,
    has_true_state=True,
    default_methods=("act", "pac-act"),
    settings={
        "demos": {"episodes": 16},
        "act": {"chunk_size": 4, "replan_steps": 2, "width": 16, "feedforward": 32, "encoder_layers": 1},
        "diffusion": {"chunk_size": 4, "replan_steps": 2, "channels": [16]},
        "fact": {"chunk_size": 4, "replan_steps": 2, "layers": 1},
        "pretrain": {"updates": 10, "early_share": 0},
        "failures": {"episodes": 2, "attempts": 4},
        "teaching": {"steps": 100, "environments": 4, "teacher_updates": 10, "batch_size": 16},
        "pace": {"speeds": [1, 2]},
        "posttrain": {
            "steps": 200,
            "chunk_steps": 2,
            "environments": 4,
            "minibatch": 16,
            "critic_warmup": 1,
            "validations": 1,
        },
        "validation": {"episodes": 4},
        "evaluation": {"episodes": 4, "conditions": []},
    },
)
TOY_CAMERA = replace(
    TOY,
    title="Toy with a camera",
    implementation="pacact_toy.task:ToyWithCamera",
    inputs={"observation.state": (2,), "observation.images.top": (SIDE_PX, SIDE_PX, 3)},
)
