import os

import pytest
from hypothesis import settings

# Tests run side by side, one to a core. Child processes inherit this.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for name in [name for name in os.environ if name.startswith("PACACT_")]:
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.servers", "tests.samples")
pytest_plugins = ["tests.servers", "tests.samples"]
