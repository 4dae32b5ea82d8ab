"""Installing the example packages as a user would, into a folder that only a child process sees."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def installed(site, *names):
    """Return the environment of a process that has the packages."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", site, *(EXAMPLES / name for name in names)], check=True)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
