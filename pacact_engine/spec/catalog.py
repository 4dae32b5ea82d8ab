"""The installed policies, methods, algorithms and reward terms by name, and the groups of settings that they bring."""

from collections.abc import Iterable

from pacact_engine.spec.descriptors import AlgorithmInfo, MethodInfo, PolicyInfo, RewardInfo
from pacact_engine.spec.fields import fold_name
from pacact_engine.spec.groups import SettingsGroup
from pacact_engine.spec.registry import BUNDLED_POINTS, Registry
from pacact_engine.spec.stages import STAGES

__all__ = [
    "ALGORITHMS",
    "METHODS",
    "PLUGIN_GROUPS",
    "POLICIES",
    "REWARDS",
    "STAGES",
    "groups_of",
    "package_groups",
]

_TAKEN_KEYS = (
    *("format", "name", "task", "preset", "methods", "seeds", "dataset", "cell", "sweep", "reuse", "device"),
    *(
        "scene",
        "demos",
        "pretrain",
        "failures",
        "sampling",
        "reward",
        "augment",
        "randomise",
        "validation",
        "evaluation",
    ),
)

POLICIES = Registry[PolicyInfo]("policy")
METHODS = Registry[MethodInfo]("method")
ALGORITHMS = Registry[AlgorithmInfo]("algorithm")
REWARDS = Registry[RewardInfo]("reward term")
PLUGIN_GROUPS: dict[str, type[SettingsGroup]] = {}
"""The groups of settings that policies and algorithms bring, ours among them."""


def _add_groups(groups: Iterable[type[SettingsGroup]]) -> None:
    named = {group.group: group for group in groups}
    for name, group in named.items():
        if name in _TAKEN_KEYS or PLUGIN_GROUPS.get(name, group) is not group:
            raise ValueError(f"another group of settings is named {name}")
        if not name.isidentifier():
            raise ValueError(f"the name of its settings, {name}, may hold only letters, digits and _")
        group()  # Raises unless every setting has a default.
    PLUGIN_GROUPS.update(named)


def _accept_policy(name: str, policy: PolicyInfo) -> None:
    _add_groups([policy.settings, *policy.more_settings])
    METHODS[name] = MethodInfo(title=policy.title, summary=policy.summary, policy=name, colour=policy.colour)


def _accept_method(name: str, method: MethodInfo) -> None:
    if method.policy and method.policy not in POLICIES:
        raise ValueError(f"its policy, {method.policy}, is not installed")
    if len({algorithm.stage for algorithm in method.algorithms}) < len(method.algorithms):
        raise ValueError("two of its algorithms have the same stage")
    for algorithm in method.algorithms:
        if ALGORITHMS.get(algorithm.name, algorithm) is not algorithm:
            raise ValueError(f"another algorithm is named {algorithm.name}")
    _add_groups(group for algorithm in method.algorithms for group in algorithm.settings)
    if method.foreign_settings:
        _add_groups([method.foreign_settings])
    ALGORITHMS.update({algorithm.name: algorithm for algorithm in method.algorithms})


def _accept_reward(name: str, reward: RewardInfo) -> None:
    taken = {"sparse", *REWARDS}
    for other in REWARDS.values():
        taken |= set(other.settings.model_fields)
    if clashes := taken & {name, *reward.settings.model_fields}:
        raise ValueError(f"reward.{min(clashes)} is another term's setting")


def _by_policy(methods: Registry[MethodInfo]) -> None:
    """List each policy's methods together, as the form shows them."""
    for policy in (*POLICIES, None):
        for name in [name for name, method in methods.items() if method.policy == policy]:
            methods[name] = methods.pop(name)


POLICIES.load("pacact.policies", PolicyInfo, _accept_policy)
METHODS.load("pacact.methods", MethodInfo, _accept_method)
REWARDS.load("pacact.rewards", RewardInfo, _accept_reward, lambda name: fold_name(name).replace("-", "_"))
_by_policy(METHODS)


def groups_of(methods: Iterable[str]) -> set[str]:
    """Return the names of the groups of settings that some methods bring, with their policies."""
    groups: list[type[SettingsGroup]] = []
    for method in (METHODS[name] for name in methods):
        if method.policy:
            groups += [POLICIES[method.policy].settings, *POLICIES[method.policy].more_settings]
        if method.foreign_settings:
            groups.append(method.foreign_settings)
        groups += [group for algorithm in method.algorithms for group in algorithm.settings]
    return {group.group for group in groups}


def package_groups() -> set[str]:
    """Return the names of the groups of settings that only installed packages bring."""
    return set(PLUGIN_GROUPS) - groups_of(
        [*BUNDLED_POINTS["pacact.policies"], *BUNDLED_POINTS["pacact.methods"]]
    )
