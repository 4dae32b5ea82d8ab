"""The settings of the search for a playback speed."""

from typing import Annotated, ClassVar

from pacact_engine.spec.fields import Distinct, Listed, Speed, setting
from pacact_engine.spec.groups import Changes, SettingsGroup


class Pace(SettingsGroup):
    """Playing ACT's chunks faster: the whole of Fast ACT, and where PAC-ACT+ starts."""

    group = "pace"
    title = "Playback speed"
    presets: ClassVar[Changes] = {"smoke": {"speeds": [2]}}

    speeds: Annotated[tuple[Speed, ...], Listed, Distinct] = setting(
        (1.0, 2.0, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0),
        "Speeds",
        "Fixed speed-ups to try on validation. Past K / c the chunk is extrapolated, up to 1.5 K / c.",
        min_length=1,
        max_length=20,
    )
