"""The rows of `summary.json`."""

from typing import TypedDict

from pacact_engine.analysis.episodes import Measures
from pacact_engine.analysis.resources import StateUser
from pacact_engine.spec.labels import SweptValue


class Inference(TypedDict):
    """How long a policy takes to answer one observation, and the memory that it needs."""

    latency_device: str
    latency_calls: int
    latency_mean_ms: float | None
    latency_sd_ms: float | None
    latency_p95_ms: float | None
    latency_p99_ms: float | None
    latency_over_period: int
    memory_weights_mb: float | None
    memory_process_mb: float | None
    memory_gpu_mb: float | None


class Training(TypedDict):
    """The checkpoint that was tested, and the cost of all training that led to it."""

    chosen_step: int | None
    demonstrations: int | None
    """The episodes of its dataset. An imported checkpoint or a server does not say."""
    environment_steps: int
    """All control steps in the simulator, the teacher's among them."""
    teacher_steps: int
    """The control steps that a teacher labelled."""
    true_state_seen_by: list[StateUser]
    """Which of the policy, a teacher and a critic saw the simulator's true state."""
    compute_s: float
    speed: float | None
    device: str
    checkpoint: str


class Row(Measures, Inference, Training):
    """One variant at one training seed, tested under one protocol and condition."""

    method: str
    variant: str
    """The key that identifies it, such as `pac-act posttrain.beta1=0.3`."""
    label: str
    """The same as people read it: `pac-act, β1 = 0.3`."""
    swept: dict[str, SweptValue]
    seed: int
    starts_from: str | None
    task: str
    task_version: int
    mujoco: str
    release: str
    """Of the pacact that ran the test."""
    protocol: str
    condition: str
    latency_file: str
    steps_file: str
    episodes_file: str
