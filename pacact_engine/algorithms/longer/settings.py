"""The settings of further pretraining."""

from pacact_engine.spec.fields import Count, setting
from pacact_engine.spec.groups import SettingsGroup


class Longer(SettingsGroup):
    """The control `act-long`, which pretrains ACT further. It takes the rest from the pretraining settings."""

    group = "longer"
    title = "Further pretraining"

    updates: Count = setting(
        0,
        "Further updates",
        "How long it trains. With 0, for about the compute that PAC-ACT+ would spend after pretraining, "
        "as estimated from the spec's budgets.",
        "gradient steps",
        short="further updates",
        ge=0,
        le=1_000_000_000,
    )
