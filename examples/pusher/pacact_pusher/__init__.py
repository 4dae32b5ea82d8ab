"""What pacact knows of the task. The web server imports this too, so it loads no simulator."""

from pacact_engine.spec.drawing import Drawing
from pacact_engine.spec.task_info import gym_task

GOAL_RADIUS_M = 0.05

INFO = gym_task(
    title="Pusher",
    summary="Push a cylinder to its goal with Gymnasium's seven-joint arm.",
    implementation="pacact_pusher.task:Pusher",
    control_hz=20,
    horizon=300,
    inputs={"observation.state": (23,)},
    action_size=7,
    action="joint torques, from -2 to 2 N m",
    has_view=True,
    drawing=Drawing(
        shapes=({"role": "region", "x": 450.0, "y": -50.0, "radius": 1e3 * GOAL_RADIUS_M},),
        x_mm=(100, 900),
        y_mm=(-700, 100),
        origin="the world's origin",
        milestones=("at the goal",),
    ),
    settings={
        "demos": {"episodes": 100},
        # Torques need quick feedback, so chunks are short.
        "act": {"chunk_size": 2, "replan_steps": 2, "cvae_layers": 0},
        "pretrain": {"updates": 3000, "batch_size": 128, "early_share": 0},
        "posttrain": {
            "steps": 200_000,
            "chunk_steps": 2,
            "rollout_chunks": 32,
            "minibatch": 256,
            "epochs": 4,
            "log_sigma": -1.5,
            "gae_lambda": 0.93,
            "actor_learning_rate": 1e-4,
            "head_rate_factor": 3,
        },
    },
)
