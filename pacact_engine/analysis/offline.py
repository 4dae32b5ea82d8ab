"""A checkpoint's results on held-out episodes, and what they say is wrong with it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

PREDICTIONS = "predictions.parquet"
"""In a pretraining job's folder: `episode`, `time_s`, and `real_N` and `predicted_N` for each component."""
REPORT = "offline"
"""The report's key in that job's result. Release 0.1.0 made none."""

Hold = Literal["present position", "zero", "previous action"]

_COLLAPSED_VARIATION = 0.1
_USEFUL_IMAGES = 1.1
"""Wrong images raise the error of a policy that relies on its cameras by at least this factor."""
_SMALL_SHIFT = 0.1


class Errors(BaseModel):
    """Mean absolute errors of a policy, and of two that have learnt nothing."""

    model_config = ConfigDict(allow_inf_nan=False)

    policy: float
    hold_still: float
    mean_action: float
    """Of always giving the training episodes' mean action."""


class JointError(Errors):
    """One component of the action, in its own units."""

    name: str
    hold: Hold
    """The action that stands for holding still."""


class EpisodeError(Errors):
    """One held-out episode, normalised."""

    episode: int


class OfflineReport(BaseModel):
    """All that is measured of the chosen checkpoint on the held-out episodes."""

    l1: Errors
    joints: list[JointError]
    episodes: list[EpisodeError]
    variation: float | None
    """How much its actions vary between frames, as a share of how much the real ones do. None if those never vary."""
    l1_with_other_images: float | None
    """Its error when each frame comes with the images of another. None without cameras."""
    shift_with_other_images: float | None
    """How far that moves its actions, normalised."""
    unused_inputs: list[str]
    """The dataset's observations that it is not given."""

    @property
    def has_collapsed(self) -> bool:
        """Whether it gives nearly the same actions whatever it observes."""
        return self.variation is not None and self.variation < _COLLAPSED_VARIATION

    def _of_cameras(self) -> list[str]:
        if self.l1_with_other_images is None or self.l1_with_other_images >= _USEFUL_IMAGES * self.l1.policy:
            return []
        is_unmoved = (self.shift_with_other_images or 0) < _SMALL_SHIFT
        return [
            f"It {'ignores' if is_unmoved else 'gains nothing from'} its cameras: with the images of other frames "
            f"its error is {self.l1_with_other_images:.3f}, against {self.l1.policy:.3f}."
        ]

    @property
    def findings(self) -> list[str]:
        """What is wrong with the policy, in sentences. A collapse explains all the rest."""
        if self.has_collapsed:
            return [
                f"It has collapsed to a constant: its actions vary {self.variation:.0%} as much as the real ones."
            ]
        findings = self._of_cameras()
        if self.l1.policy >= self.l1.mean_action:
            findings.append("It is no better than the mean action.")
        elif self.l1.policy >= self.l1.hold_still:
            findings.append("It is no better than holding still.")
        return findings


def report_of(result: dict[str, Any]) -> OfflineReport | None:
    """Return the report in a pretraining job's result, if it has one."""
    return OfflineReport.model_validate(result[REPORT]) if result.get(REPORT) else None


def has_held_out_error(result: dict[str, Any] | None) -> bool:
    """Return whether a job's checkpoint was chosen by its error on held-out episodes, as an imported one was not."""
    return result is not None and "l1" in result.get("validation", {})
