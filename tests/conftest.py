import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, one to a core. Child processes inherit this.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for name in [name for name in os.environ if name.startswith(("PACACT_", "AWS_"))]:
    del os.environ[name]

# The toy tasks are installed as a lab would install its own, for this process and for its children.
PLUGINS = str(Path(__file__).parent / "plugins")
sys.path.append(PLUGINS)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), PLUGINS]))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.servers", "tests.samples", "tests.buckets")
pytest_plugins = ["tests.servers", "tests.samples", "tests.buckets"]
