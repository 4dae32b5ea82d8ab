"""Reading Python source without running it: what a module does, and which modules it imports."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple


class Source(NamedTuple):
    """What is known of one source file."""

    digest: bytes
    """Of its code, without comments, docstrings, layout, or the declarations of settings."""
    imports: frozenset[str]
    """Every dotted name that it imports, anywhere in it. Some of them are no modules."""


def _is_inert(node: Any) -> bool:
    """A docstring does nothing. A setting's value is in each job that reads it, and its words only describe it."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "setting"


def _tokens(node: Any) -> Iterator[str]:
    """Spell out a syntax tree. Empty fields are left out, since each release of Python adds some."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            kept = [item for item in node if not _is_inert(item)]
            yield f"[{len(kept)}"
            pending += kept
        elif isinstance(node, ast.Constant):
            yield repr(node.value)
        elif _is_inert(node):
            yield "setting"
        elif isinstance(node, ast.AST):
            yield type(node).__name__
            for name, value in ast.iter_fields(node):
                if value is not None and value != []:
                    yield name
                    pending.append(value)
        else:
            yield repr(node)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


@lru_cache(maxsize=4096)
def _parsed(text: bytes, package: str) -> Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        # Whatever imports it will say what is wrong.
        return Source(hashlib.sha256(text).digest(), frozenset())
    digest = hashlib.sha256("\0".join(_tokens(tree)).encode(errors="backslashreplace")).digest()
    return Source(digest, frozenset(_imports(tree, package)))


def read_source(file: Path, root: Path) -> Source:
    """Read a file of the top-level package or module at `root`."""
    package = ".".join(file.parent.relative_to(root.parent).parts)
    return _parsed(file.read_bytes(), package)


def module_file(module: str, root: Path) -> Path | None:
    """Return the file of a module, if it lies in the top-level package at `root`."""
    top, *inner = module.split(".")
    if top != root.name.removesuffix(".py"):
        return None
    path = root.joinpath(*inner)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def imported_files(modules: Iterable[str], root: Path, skipped: Iterable[str] = ()) -> set[Path]:
    """Return the files under `root` that importing `modules` may run, without going into the `skipped` ones."""
    visited, pending, files = set(skipped), list(modules), set()
    while pending:
        module = pending.pop()
        if module in visited:
            continue
        visited.add(module)
        if file := module_file(module, root):
            files.add(file)
            pending += [module.rpartition(".")[0], *read_source(file, root).imports]
    return files
