"""FACT: one Transformer denoises actions, progress and a future frame, and also learns from failed episodes."""

from pacact_engine.policies.act.settings import ENCODER_SETTINGS, INPUT_SETTINGS
from pacact_engine.policies.fact.settings import Fact, FailureLoss
from pacact_engine.spec.descriptors import CurveInfo, PolicyInfo

FACT = PolicyInfo(
    title="FACT",
    summary="Imitates, and learns to predict its own failures.",
    network=f"{__name__}.network:FACT",
    objective=f"{__name__}.objective:FactObjective",
    settings=Fact,
    more_settings=(FailureLoss,),
    reads=(*INPUT_SETTINGS, *(path for path in ENCODER_SETTINGS if path != "act.encoder_layers")),
    test_reads=("sampling",),
    failure_reads=("failure_loss",),
    # The number of executed actions shapes its tokens, so that cannot change after training.
    run_settings=("sampling_steps",),
    samples=True,
    test_driver=f"{__name__}.forecasts:Forecaster",
    curves=(
        CurveInfo("FACT: progress", "Mean squared error", "fact/progress", "learning-curve"),
        CurveInfo("FACT: next frame", "Mean squared error (normalised)", "fact/frame", "learning-curve"),
    ),
    colour="#a6611a",
)
