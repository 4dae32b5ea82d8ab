"""The reward term."""

import numpy as np

from pacact_engine.tasks.base import Step
from pacact_plugin import Spike


def spike(step: Step, settings: Spike) -> np.ndarray:
    """Return the term for each environment. pacact multiplies it by `reward.spike`."""
    spike_n = step.signal("peak_force_n") - step.signal("force_n")
    return -np.maximum(spike_n - settings.spike_margin_n, 0)
