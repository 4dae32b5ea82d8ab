"""Reading Python source without running it: what a module does, and which modules it imports."""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator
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


class Package:
    """The source files of a top-level package, or of a single module, as they are at this moment."""

    def __init__(self, root: Path) -> None:
        self.files: dict[str, Path] = {}
        """By module."""
        for file in root.rglob("*.py") if root.is_dir() else [root]:
            parts = (*file.parent.parts[len(root.parts) - 1 :], file.stem)
            self.files[".".join(parts).removesuffix(".__init__")] = file
        self._sources: dict[str, Source] = {}

    def source(self, module: str) -> Source:
        """Read one of its modules."""
        if module not in self._sources:
            file = self.files[module]
            package = module if file.stem == "__init__" else module.rpartition(".")[0]
            self._sources[module] = _parsed(file.read_bytes(), package)
        return self._sources[module]

    def imported_by(self, modules: Iterable[str], skipped: Collection[str] = ()) -> set[str]:
        """Return its modules that importing `modules` may run, without going into the `skipped` ones."""
        reached, pending = set(), list(modules)
        while pending:
            module = pending.pop()
            if module in self.files and module not in reached and module not in skipped:
                reached.add(module)
                pending += [module.rpartition(".")[0], *self.source(module).imports]
        return reached
