"""Made-up demonstrations with a person's irregularities: pauses, uneven speeds, tremor and a lagging arm."""

import numpy as np

from pacact_engine.data.dataset import Dataset
from pacact_engine.data.writer import DatasetWriter, Written

FPS = 10
JOINTS = ("pan", "lift", "elbow", "roll", "gripper")
CAMERA = "observation.images.top"
_WAYPOINTS = np.array(
    [[0, -90, 90, 5, 0], [30, -20, 40, 5, 40], [30, 0, 20, 5, 10], [-40, -30, 50, 5, 30]], float
)


def picture(state, rng, size=16):
    """A noisy view of a bright spot that follows the first two joints."""
    rows, columns = np.mgrid[:size, :size] / size
    spot = np.exp(-((columns - 0.5 - state[0] / 160) ** 2 + (rows - 0.8 - state[1] / 160) ** 2) / 0.02)
    return (40 + 180 * spot[..., None] + rng.normal(0, 1.5, (size, size, 3))).astype(np.uint8)


def episode(rng, kind="targets", idle_s=None, slowness=1.0, fps=FPS, camera=False):
    """One pick and place, in degrees. Its actions are joint `targets` or `increments`."""
    idle_s = rng.gamma(2, 0.25) if idle_s is None else idle_s
    legs_s = slowness * rng.lognormal(0, 0.1) * rng.lognormal(np.log(2), 0.2, 3)
    reached_s = idle_s + np.append(0, np.cumsum(legs_s))
    times_s = np.arange(0, reached_s[-1] + rng.uniform(0.2, 0.8), 1 / fps)
    place = rng.uniform(-1, 1, 5) * [20, 10, 10, 0, 2]
    waypoints = _WAYPOINTS + np.outer([0.1, 1, 1, 0.2], place)
    leg = np.interp(times_s, reached_s, range(4))
    eased = leg - np.sin(2 * np.pi * leg) / (2 * np.pi)
    targets = np.stack([np.interp(eased, range(4), joint) for joint in waypoints.T], axis=1)
    targets += rng.normal(0, 0.1, targets.shape)
    state = np.vstack([targets[:1], targets[:1], targets[:-2]]) + rng.normal(0, 0.1, targets.shape)
    actions = targets if kind == "targets" else np.diff(targets, axis=0, prepend=targets[:1])
    frames = {"observation.state": state.astype(np.float32), "action": actions.astype(np.float32)}
    if camera:
        frames[CAMERA] = np.stack([picture(joints, rng) for joints in state])
    return frames


def episodes(count, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [episode(rng, **options) for _ in range(count)]


def written(root, recorded, fps=FPS, task="Pick and place", names=JOINTS):
    writer = DatasetWriter(root, fps, task, {"action": names, "observation.state": names}, Written())
    writer.append(recorded)
    return Dataset(root)
