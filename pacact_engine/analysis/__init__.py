"""Statistics, summaries and figures. Imports neither torch nor MuJoCo."""
