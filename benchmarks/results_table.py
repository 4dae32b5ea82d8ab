"""Prints the results page's rows from `pacact run` folders: python benchmarks/results_table.py FOLDER..."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from pacact_engine.analysis.statistics import mean, rate_over_seeds
from pacact_engine.core.files import read_json

groups = defaultdict(list)
for folder in sys.argv[1:]:
    summary = read_json(Path(folder, "summary.json"))
    for row in summary["results"]:
        if (row["protocol"], row["condition"]) == ("completion", "nominal"):
            groups[summary["spec"]["name"], row["variant"]].append(row)

print("| Spec | Variant | Successes by seed | Success, % | Mean steps | Largest peak, N | Training, s |")
print("|---|---|---|---|---|---|---|")
for (name, variant), rows in groups.items():
    success = rate_over_seeds([row["successes"] for row in rows], rows[0]["episodes"])
    steps = mean(np.array([row["mean_steps"] for row in rows]))
    cells = [
        name,
        variant,
        ", ".join(str(row["successes"]) for row in rows),
        f"{success.value:.1f} ({success.low:.0f}–{success.high:.0f})",
        f"{steps.value:.1f}" + (f" ({max(steps.low, 0):.0f}–{steps.high:.0f})" if len(rows) > 1 else ""),
        f"{max(row['max_peak_force_n'] for row in rows):.1f}",
        f"{max(row['compute_s'] for row in rows):.0f}",
    ]
    print("|", " | ".join(cells), "|")
