"""Which stages a variant runs, and which settings each of them reads.

A job holds exactly the settings that are listed here for it. So a setting that no job holds cannot have an
effect, and a spec that changes one is refused.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pacact_engine.spec.catalog import METHODS, POLICIES
from pacact_engine.spec.descriptors import AlgorithmInfo, PolicyInfo
from pacact_engine.spec.experiment import Method
from pacact_engine.spec.groups import Reasons, Situation
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.stages import IMITATION, IMITATION_WITH_FAILURES

DRAFT = "draft"
"""Among a run's jobs: the first pretraining, whose policy makes the failures for the second."""

_VALIDATED = ("scene", "validation", "randomise")
"""What every job that validates reads. Its validation episodes are drawn from the worlds that it trains in."""


@dataclass(frozen=True)
class StageUse:
    """One job of a variant."""

    key: str
    """Its name among a run's jobs."""
    stage: str
    algorithm: str | None
    paths: frozenset[str]
    """The settings that it reads, as `group.setting`."""


@cache
def _expanded(names: tuple[str, ...]) -> frozenset[str]:
    """Return the settings that some groups and single settings stand for."""
    paths = {name for name in names if "." in name}
    for group in set(names) - paths:
        paths |= {f"{group}.{key}" for key in GROUPS[group].model_fields}
    return frozenset(paths)


def _unread_anywhere(situation: Situation) -> Reasons:
    reasons = dict.fromkeys(_expanded(situation.task.unused), f"on {situation.task.title}")
    for name, group in GROUPS.items():
        for key, reason in situation.recipe.of(group).unread(situation).items():
            reasons[key if "." in key else f"{name}.{key}"] = reason
    return reasons


class Usage:
    """The jobs of one variant, in order, and all that they read."""

    def __init__(self, method: Method, situation: Situation, has_dataset: bool) -> None:
        self._situation = situation
        self._unread = _unread_anywhere(situation)
        self._reasons: Reasons = {}
        self.paths: set[str] = set()
        """The settings that have an effect on the variant."""

        info = METHODS[method.method]
        policy = POLICIES[info.policy] if info.policy else None
        self.start: list[StageUse] = []
        """The jobs that lead to its first policy. A stored checkpoint needs none."""
        test_reads = policy.test_reads if policy else ()
        if info.foreign_settings:
            test_reads = (info.foreign_settings.group,)
        elif policy is None:
            self.start = [self._use("connect", ["scene"])]
        elif method.checkpoint:
            self._reasons = dict.fromkeys(self._of_pretraining(policy), "on a stored checkpoint")
            if situation.task.implementation:
                self.paths |= {f"{policy.settings.group}.{key}" for key in policy.run_settings}
        else:
            self.start = self._pretraining(policy, has_dataset)

        self.improvements = [
            self._improvement(algorithm) for algorithm in info.algorithms if self._is_switched_on(algorithm)
        ]
        self.test: StageUse | None = None
        if situation.task.implementation:
            self.test = self._use("evaluate", ["scene", "evaluation", *test_reads])

    def reason(self, path: str) -> str | None:
        """Say why a setting has no effect, if there is more to say than that the method never reads it."""
        return self._reasons.get(path)

    def _use(
        self,
        stage: str,
        names: Iterable[str],
        algorithm: str | None = None,
        unread: Reasons | None = None,
        key: str | None = None,
    ) -> StageUse:
        reasons = self._unread | (unread or {})
        if stage != "pretrain" and not self._situation.task.cameras:
            # The cameras' size is fixed, and only pretraining shrinks their images.
            reasons.setdefault("scene.image_size_px", "without pretraining")
        listed = _expanded(tuple(names))
        self._reasons |= {path: reasons[path] for path in listed & reasons.keys()}
        paths = listed.difference(reasons)
        self.paths |= paths
        return StageUse(key or stage, stage, algorithm, paths)

    @staticmethod
    def _of_pretraining(policy: PolicyInfo) -> frozenset[str]:
        # Only a policy with a latent reads the weight of its KL, and lists it.
        shared = _expanded(("pretrain", "augment")) - {"pretrain.kl_weight"}
        return shared | _expanded((policy.settings.group, *policy.reads))

    def _pretraining(self, policy: PolicyInfo, has_dataset: bool) -> list[StageUse]:
        uses = []
        if has_dataset:
            self._reasons |= dict.fromkeys(_expanded(("demos",)), "with a stored dataset")
        else:
            uses.append(self._use("collect", ["scene", "demos", "randomise"]))
        names = [*_VALIDATED, *sorted(self._of_pretraining(policy))]
        if not (
            policy.failure_reads and self._is_on("failures.episodes", ("failures", *policy.failure_reads))
        ):
            return [*uses, self._use("pretrain", names, IMITATION)]
        return [
            *uses,
            self._use("pretrain", names, IMITATION, key=DRAFT),
            self._use("failures", ["scene", "failures", "randomise"]),
            self._use("pretrain", [*names, *policy.failure_reads], IMITATION_WITH_FAILURES),
        ]

    def _is_on(self, switch: str, behind_it: tuple[str, ...]) -> bool:
        self.paths.add(switch)
        if self._situation.recipe.value(switch):
            return True
        self._reasons = dict.fromkeys(_expanded(behind_it), f"while {switch} is 0") | self._reasons
        return False

    def _is_switched_on(self, algorithm: AlgorithmInfo) -> bool:
        groups = tuple(group.group for group in algorithm.settings)
        return not algorithm.switch or self._is_on(algorithm.switch, groups)

    def _improvement(self, algorithm: AlgorithmInfo) -> StageUse:
        names = [*_VALIDATED, *(group.group for group in algorithm.settings), *algorithm.reads]
        return self._use(algorithm.stage, names, algorithm.name, algorithm.unread(self._situation))
