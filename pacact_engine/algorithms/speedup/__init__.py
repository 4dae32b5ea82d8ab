"""Fast ACT: the pretrained policy, played at the fixed speed that validation picks."""

from pacact_engine.algorithms.speedup.settings import Pace
from pacact_engine.spec.descriptors import EPISODE_S, AlgorithmInfo, MethodInfo

ACT_FAST = MethodInfo(
    title="Fast ACT",
    summary="A baseline: ACT at its best fixed speed-up.",
    algorithms=(
        AlgorithmInfo(
            name="act-fast",
            trainer=f"{__name__}.trainer:SpeedSearch",
            stage="speedup",
            settings=(Pace,),
            reads=(),
            seconds=lambda recipe: EPISODE_S * recipe.validation.episodes * len(recipe.of(Pace).speeds) / 2,
        ),
    ),
    colour="#d55e00",
)
