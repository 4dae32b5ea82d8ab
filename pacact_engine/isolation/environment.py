"""A Python environment under the home, which uv builds from pinned versions."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import reading

DEFAULT_HOME = Path("~/.pacact")
ENVIRONMENTS = "environments"
"""The folder in the home that holds them all."""
_MARKER = "pacact-installed"
"""Written last, with the digest of what was installed."""


def current_home(chosen: Path | None = None) -> Path:
    """Return the home of this process, unless one is chosen. A worker gives its own to each job."""
    return Path(chosen or os.environ.get("PACACT_HOME") or DEFAULT_HOME).expanduser().resolve()


@dataclass(frozen=True, kw_only=True)
class PythonEnvironment:
    """The description of an environment. Several tasks may share one."""

    name: str
    """Of its folder. `pacact task install` takes it."""
    requirements: Path
    """A file that pins every package, as `uv pip compile` writes it. It must list NumPy and msgpack."""
    python: str = ">=3.11"
    """The versions of Python that will do. uv takes one that it finds, or else fetches one."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables of its processes, unless the user has set them."""

    def digest(self) -> str:
        """Return a hash of what it is built from."""
        with reading(self.requirements):
            return hashlib.sha256(self.python.encode() + self.requirements.read_bytes()).hexdigest()

    def folder(self, home: Path) -> Path:
        """Return where it lies once it is installed."""
        return home / ENVIRONMENTS / self.name

    def interpreter(self, home: Path) -> Path:
        """Return its `python`."""
        return self.folder(home) / "bin" / "python"

    def is_installed(self, home: Path) -> bool:
        """Return whether it was built to the end, from today's pins, on a Python that is still there."""
        marker = self.folder(home) / _MARKER
        return marker.exists() and marker.read_text() == self.digest() and self.interpreter(home).exists()

    @property
    def install_command(self) -> str:
        """What a user types to install it."""
        return f"pacact task install {self.name}"

    def require(self, home: Path) -> None:
        """Raise unless it is installed."""
        if not self.is_installed(home):
            raise PacactError(
                f"The Python environment {self.name} is not installed in {home}, or is out of date. "
                f"Run `{self.install_command}` where the jobs run, with that home."
            )

    def install(self, home: Path) -> None:
        """Build it, unless it is installed. uv reports its progress on standard error."""
        folder = self.folder(home)
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.parent.mkdir(exist_ok=True)
        with FileLock(folder.parent / f".{self.name}.lock"):
            if self.is_installed(home):
                return
            (folder / _MARKER).unlink(missing_ok=True)
            self._uv(home, "venv", "--quiet", "--clear", "--no-project", "--python", self.python, folder)
            self._uv(home, "pip", "sync", "--python", folder, self.requirements.resolve())
            (folder / _MARKER).write_text(self.digest())

    def _uv(self, home: Path, *arguments: str | Path) -> None:
        # In the user's own folder, uv would obey the settings of whatever project lies there.
        command = [sys.executable, "-m", "uv", *arguments]
        if subprocess.run(command, cwd=home / ENVIRONMENTS, stdin=subprocess.DEVNULL).returncode:
            raise PacactError(
                f"uv could not build the Python environment {self.name}, for the reason above. "
                f"Mend that, and run `{self.install_command}` again."
            )
