"""`python -m benchmarks [SUITE...]`: runs suites, and writes their tables into the performance page."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/performance.md"
THREADS = {
    "experiment": 2,
    "model": 1,
    "data": 1,
    "simulation": 1,
    "public": 2,
    "pusht_reference": 2,
    "tracking": 2,
    "scaling": 2,
    "large_experiment": 1,
    "many_cores": 2,
    "scheduler": 1,
    "real_data": 1,
}

if unknown := set(sys.argv[1:]) - set(THREADS):
    sys.exit(f"There is no suite {unknown.pop()}. There are: {', '.join(THREADS)}")
for suite in sys.argv[1:] or THREADS:
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS[suite]), "PYTHONDONTWRITEBYTECODE": ""}
    tables = subprocess.check_output(
        [sys.executable, "-m", f"benchmarks.{suite}"], env=environment, text=True
    )
    print(tables, flush=True)
    before, after = re.split(rf"(?s)(?<=<!-- {suite} -->\n).*?(?=<!-- /{suite} -->)", PAGE.read_text())
    PAGE.write_text(f"{before}\n{tables.strip()}\n\n{after}")
