"""What a policy costs in a control loop: the time of one call on one observation, and memory."""

import resource
import sys
import time

import numpy as np
import torch

from pacact_engine.features import Array, Observation
from pacact_engine.policies.policy import Policy

_WARM_UP_CALLS = 3
_CALLS = 100
_MIN_CALLS = 10
_PATIENCE_S = 10.0


def time_calls(policy: Policy, observation: Observation) -> Array:
    """Milliseconds from the observation to physical actions on the host. A slow policy gets fewer calls."""
    if policy.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    seconds: list[float] = []
    while len(seconds) < _WARM_UP_CALLS + (_CALLS if sum(seconds) < _PATIENCE_S else _MIN_CALLS):
        started = time.perf_counter()
        policy.predict(observation, policy.config.predicted_steps)
        seconds.append(time.perf_counter() - started)
    return 1e3 * np.array(seconds[_WARM_UP_CALLS:])


def inference_figures(policy: Policy, latency_ms: Array, control_hz: int) -> dict[str, str | float | None]:
    """Call right after `time_calls`."""
    process_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "latency_device": policy.device.type,
        "latency_calls": len(latency_ms),
        "latency_mean_ms": float(latency_ms.mean()),
        "latency_sd_ms": float(latency_ms.std(ddof=1)),
        "latency_p95_ms": float(np.percentile(latency_ms, 95)),
        "latency_p99_ms": float(np.percentile(latency_ms, 99)),
        "latency_over_period": int((latency_ms > 1e3 / control_hz).sum()),
        "memory_weights_mb": sum(one.nbytes for one in policy.model.state_dict().values()) / 1e6,
        "memory_process_mb": process_bytes / 1e6,
        "memory_gpu_mb": torch.cuda.max_memory_allocated() / 1e6 if policy.device.type == "cuda" else None,
    }
