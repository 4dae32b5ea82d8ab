"""Light descriptors of the methods and stages. Their code is named by import string."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MethodInfo:
    title: str
    summary: str
    stage: str | None = None
    """The stage that improves on the pretrained policy."""
    groups: tuple[str, ...] = ()
    """Settings that this stage reads for this method alone."""
    taught: bool = False
    """Whether the pretrained policy passes through the `teach` stage first."""
    family: str = "act"
    """The kind of policy. Any but `act` and `remote` is pretrained with the group of settings of that name."""


@dataclass(frozen=True)
class StageInfo:
    title: str
    implementation: str
    groups: tuple[str, ...]
    """The groups of settings that the stage reads."""
    sources: tuple[str, ...]
    """The code that shapes its output, beside its own file and `SHARED_SOURCES`."""
    unit: str
    uses_gpu: bool
    trains: bool = False
    """Whether its output is a checkpoint."""


METHODS = {
    "act": MethodInfo("ACT", "Imitates the demonstrations."),
    "pac-act": MethodInfo("PAC-ACT", "Post-trains ACT with chunk-level PPO, as in the paper.", "posttrain"),
    "pac-act-plus": MethodInfo(
        "PAC-ACT+",
        "Our best recipe: a teacher, a faster pace, then PPO.",
        "posttrain",
        ("pace", "plus"),
        taught=True,
    ),
    "act-fast": MethodInfo("Fast ACT", "A baseline: ACT at its best fixed speed-up.", "speedup"),
    "step-ppo": MethodInfo("Step-wise PPO", "A baseline: one action for each decision. Slow.", "posttrain"),
    "diffusion": MethodInfo("Diffusion Policy", "A baseline: imitation by denoising.", family="diffusion"),
    "fact": MethodInfo("FACT", "Imitates, and learns to foresee its own failures.", family="fact"),
    "remote": MethodInfo(
        "Remote policy", "Tests whatever a policy server runs, such as pi0.5.", family="remote"
    ),
}
DEFAULT_METHODS = ("act", "pac-act", "pac-act-plus")

SHARED_SOURCES = (
    "spec/tasks.py",
    "robots",
    "core/features.py",
    "sim",
    "tasks",
)
_POLICY_SOURCES = ("policies", "evaluation", "analysis/episodes.py")
_TRAINING_SOURCES = (*_POLICY_SOURCES, "algorithms")

STAGES = {
    "collect": StageInfo(
        "Collect",
        "pacact_engine.stages.collect",
        ("scene", "demos", "randomise"),
        ("data", "algorithms"),
        "episodes",
        uses_gpu=False,
    ),
    "pretrain": StageInfo(
        "Pretrain",
        "pacact_engine.stages.pretrain",
        ("scene", "act", "pretrain", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "updates",
        uses_gpu=True,
        trains=True,
    ),
    "failures": StageInfo(
        "Collect failures",
        "pacact_engine.stages.failures",
        ("scene", "failures", "randomise"),
        (*_POLICY_SOURCES, "data", "algorithms"),
        "attempts",
        uses_gpu=True,
    ),
    "teach": StageInfo(
        "Teach",
        "pacact_engine.stages.teach",
        ("scene", "teaching", "randomise", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "steps",
        uses_gpu=True,
        trains=True,
    ),
    "posttrain": StageInfo(
        "Post-train",
        "pacact_engine.stages.posttrain",
        ("scene", "posttrain", "reward", "randomise", "validation"),
        (*_TRAINING_SOURCES, "data"),
        "steps",
        uses_gpu=True,
        trains=True,
    ),
    "speedup": StageInfo(
        "Speed up",
        "pacact_engine.stages.speedup",
        ("scene", "pace", "validation"),
        _POLICY_SOURCES,
        "searches",
        uses_gpu=True,
        trains=True,
    ),
    "evaluate": StageInfo(
        "Evaluate",
        "pacact_engine.stages.evaluate",
        ("scene", "evaluation"),
        (*_POLICY_SOURCES, "interop/openpi"),
        "episodes",
        uses_gpu=True,
    ),
    "connect": StageInfo(
        "Connect to", "pacact_engine.stages.connect", ("scene",), ("interop/openpi",), "", uses_gpu=False
    ),
    "dataset": StageInfo(
        "Import dataset", "pacact_engine.stages.dataset", (), ("data",), "episodes", uses_gpu=False
    ),
    "checkpoint": StageInfo(
        "Import checkpoint",
        "pacact_engine.stages.checkpoint",
        (),
        ("policies",),
        "",
        uses_gpu=False,
        trains=True,
    ),
    "export": StageInfo(
        "Export", "pacact_engine.stages.export", (), ("policies", "interop/exporting"), "", uses_gpu=False
    ),
    "preview": StageInfo("Preview", "pacact_engine.stages.preview", (), ("data",), "", uses_gpu=False),
    "film": StageInfo(
        "Film", "pacact_engine.stages.film", ("scene", "evaluation"), ("data", "analysis"), "", uses_gpu=False
    ),
}
