"""The figures by name."""

from pacact_engine.analysis.figures import curves, evaluation
from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.outputs import Outputs

OF_TRAINING = {
    "learning-curve": curves.learning_curve,
    "reward-terms": curves.reward_terms,
    "diagnostics": curves.diagnostics,
}
OF_TESTS = {"force-histogram": evaluation.force_histogram, "trajectories": evaluation.trajectories}
NAMES = (*OF_TRAINING, *OF_TESTS)


def describe(outputs: Outputs, name: str, seed: int | None = None, condition: str | None = None) -> Figure:
    """Training figures hold every seed. Test figures hold one seed and condition, by default the first."""
    return OF_TRAINING[name](outputs) if name in OF_TRAINING else OF_TESTS[name](outputs, seed, condition)
