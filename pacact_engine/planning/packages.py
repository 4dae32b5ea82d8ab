"""The fingerprint of an installed package that adds a task, a policy, a method or a reward term."""

import hashlib
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.metadata import Distribution, distributions, packages_distributions
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pacact_engine.core.files import visible_files
from pacact_engine.planning.source_code import Package

_NOT_COUNTED = {"pacact", "torch"}
"""Our own code is hashed by itself. A web server plans jobs without having torch."""
_NO_DATA = (".py", ".pyc", ".md", ".rst", ".log")
_MODEL_FILES = (
    ".xml",
    ".urdf",
    ".sdf",
    ".stl",
    ".obj",
    ".ply",
    ".dae",
    ".msh",
    ".png",
    ".csv",
    ".npy",
    ".npz",
)


@lru_cache(maxsize=100_000)
def _content_digest(file: Path, *_changes_with_it: int) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


def file_digest(file: Path) -> bytes:
    """Hash a file's content. It is read again only if it may have changed."""
    status = file.stat()
    return _content_digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def data_digest(paths: Iterable[Path]) -> bytes:
    """Hash files, and all the files in folders, by their names and content."""
    digest = hashlib.sha256()
    for path in paths:
        for file in visible_files(path) if path.is_dir() else [path]:
            digest.update(bytes(file.relative_to(path.parent)))
            digest.update(file_digest(file) if file.exists() else b"missing")
    return digest.digest()


def _roots(top: str) -> list[Path]:
    """Return a top-level package's folders, or a single module's file."""
    found = find_spec(top)
    if found is None:
        return []
    return [Path(place) for place in found.submodule_search_locations or [str(found.origin)]]


def _beside(module: Path) -> list[Path]:
    """Return the data of a single module: what was installed with it, and the model files next to it."""
    files = {file for file in module.parent.iterdir() if file.suffix.lower() in _MODEL_FILES}
    for name in _providers().get(module.stem, ()):
        listed = (Path(str(file.locate())) for file in _distribution(name).files or ())
        inside = (file for file in listed if file.resolve().is_relative_to(module.parent.resolve()))
        files |= {file for file in inside if not file.parent.name.endswith("-info") and file.is_file()}
    return sorted(files)


@cache
def _providers() -> dict[str, list[str]]:
    return dict(packages_distributions())


@cache
def _distribution(name: str) -> Distribution:
    return next(iter(distributions(name=name)))


@cache
def _versions(names: frozenset[str]) -> list[str]:
    """Return the installed versions of some distributions, and of all that they require in turn."""
    versions: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = canonicalize_name(pending.pop())
        if name in versions or name in _NOT_COUNTED or not any(distributions(name=name)):
            continue
        versions[name] = _distribution(name).version
        for requirement in map(Requirement, _distribution(name).requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                pending.append(requirement.name)
    return sorted(f"{name} {version}" for name, version in versions.items())


def forget_installed() -> None:
    """Look at the installed distributions again. Otherwise that is done once, as each is imported once."""
    for look_up in (_providers, _distribution, _versions):
        look_up.cache_clear()


def package_digest(
    modules: list[str], others: Iterable[str], distribution: Distribution | None
) -> tuple[bytes, set[str]]:
    """Hash the package of `modules`: its code, its data, and the versions of what it depends on.

    Code may be loaded in ways that no import shows, so all of it counts, except the modules among `others`
    that these do not import. Those implement the package's other descriptors. Also returns all that it imports.
    """
    digest, imports = hashlib.sha256(), set[str]()
    for root in _roots(modules[0].partition(".")[0]):
        package = Package(root)
        foreign = set(others) - package.imported_by(modules)
        for module in sorted(package.files.keys() - foreign):
            digest.update(module.encode() + package.source(module).digest)
            imports |= package.source(module).imports
        for file in visible_files(root) if root.is_dir() else _beside(root):
            if file.suffix.lower() not in _NO_DATA:
                digest.update(bytes(file.relative_to(root.parent)) + file_digest(file))
    tops = {name.partition(".")[0] for name in imports}
    needed = {name for top in tops for name in _providers().get(top, ())}
    if distribution:
        needed.add(distribution.name)
    digest.update("\n".join(_versions(frozenset(needed))).encode())
    return digest.digest(), imports
