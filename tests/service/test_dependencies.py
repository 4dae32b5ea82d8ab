"""`make test-lowest` can try only the bounds that are declared."""

import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())


def test_every_package_that_is_imported_is_declared_with_a_lower_bound():
    ours = PYPROJECT["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(*ours, include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.modules} - {*ours, *sys.stdlib_module_names}
    declared = [Requirement(line) for line in PYPROJECT["project"]["dependencies"]]
    bounded = {canonicalize_name(needed.name) for needed in declared if ">=" in str(needed.specifier)}
    providers = packages_distributions()
    assert "starlette" in imported and len(bounded) == len(declared)
    assert [name for name in imported if not bounded & set(map(canonicalize_name, providers[name]))] == []
