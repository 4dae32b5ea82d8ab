"""`make test-lowest` can try only the bounds that are declared."""

import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
APART = {f"pacact_engine.tasks.{family}.simulator" for family in ("aloha", "pusht", "robosuite")}
APART.add("pacact_engine.policies.in_lerobot.served")
"""The modules that run only in a Python environment of their own, whose packages are pinned there."""


def test_every_package_that_is_imported_is_declared_with_a_lower_bound():
    ours = PYPROJECT["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(*ours, include_external_packages=True, cache_dir=None)
    here = [module for module in graph.modules if module.startswith(tuple(ours)) and module not in APART]
    named = {name for module in here for name in graph.find_modules_directly_imported_by(module)}
    assert not named & APART
    imported = {name.partition(".")[0] for name in named} - {*ours, *sys.stdlib_module_names}
    declared = [Requirement(line) for line in PYPROJECT["project"]["dependencies"]]
    bounded = {canonicalize_name(needed.name) for needed in declared if ">=" in str(needed.specifier)}
    providers = packages_distributions()
    assert "starlette" in imported and len(bounded) == len(declared)
    assert [name for name in imported if not bounded & set(map(canonicalize_name, providers[name]))] == []
