"""An object that does whatever a child's code might."""

import ctypes
import os
import subprocess
from importlib.util import find_spec


class Served:
    def __init__(self, factor):
        self.factor = 1 / factor

    def divided(self, values):
        print("Packages print whenever they like.")
        return {"values": values * self.factor, "threads": os.environ["OMP_NUM_THREADS"]}

    def can_import(self, name):
        return find_spec(name) is not None

    def start_helper(self):
        return subprocess.Popen(["sleep", "600"]).pid

    def crash(self):
        ctypes.string_at(0)

    def hang(self):
        """Sleep in C with the interpreter's lock held, so that no thread or handler of Python's can run."""
        ctypes.PyDLL(None).sleep(600)
