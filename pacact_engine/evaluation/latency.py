"""What a policy costs in a control loop: the time of one call on one observation, and memory."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pacact_engine.core.features import Array
from pacact_engine.policies.policy import Policy

_WARM_UP_CALLS = 3
_CALLS = 100
_MIN_CALLS = 10
_PATIENCE_S = 10.0


def time_calls(call: Callable[[], Any]) -> Array:
    """Milliseconds from the observation to physical actions on the host. A slow policy gets fewer calls."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
    seconds: list[float] = []
    while len(seconds) < _WARM_UP_CALLS + (_CALLS if sum(seconds) < _PATIENCE_S else _MIN_CALLS):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return 1e3 * np.array(seconds[_WARM_UP_CALLS:])


def inference_figures(policy: Policy | None, latency_ms: Array, control_hz: int) -> dict[str, Any]:
    """Call right after `time_calls`. With no `policy` it ran on a server, whose memory is unknown."""
    timed = len(latency_ms) > 0
    process_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "latency_device": policy.device.type if policy else "remote",
        "latency_calls": len(latency_ms),
        "latency_mean_ms": float(latency_ms.mean()) if timed else None,
        "latency_sd_ms": float(latency_ms.std(ddof=1)) if timed else None,
        **{f"latency_p{p}_ms": float(np.percentile(latency_ms, p)) if timed else None for p in (95, 99)},
        "latency_over_period": int((latency_ms > 1e3 / control_hz).sum()),
        "memory_weights_mb": policy and sum(one.nbytes for one in policy.model.state_dict().values()) / 1e6,
        "memory_process_mb": policy and process_bytes / 1e6,
        "memory_gpu_mb": torch.cuda.max_memory_allocated() / 1e6 if torch.cuda.is_initialized() else None,
    }
