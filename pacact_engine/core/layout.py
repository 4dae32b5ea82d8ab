"""Names of the files in a run's folder, and in a job's."""

SPEC, PLAN, SUMMARY = "spec.json", "plan.json", "summary.json"
RUN, CACHE = "run.json", "cache"
"""At the top of a run's folder."""
UNFINISHED = "unfinished.json"
"""In the folder of a job that `pacact run` has begun: its threads, and any error."""
JOB = "job.json"
RESULT = "result.json"
"""Written last: a folder that has it is complete."""
MANIFEST = "manifest.json"
METRICS = "metrics.jsonl"
RESUME = ("resume.safetensors", "resume-previous.safetensors")
SCRATCH = "scratch"
"""A folder for unfinished work. Like the resume files, it goes when the job is complete."""
DATASET = "dataset"
POLICY = "policy"
DEMONSTRATED = "demonstrated.safetensors"
"""Beside a pretrained policy: its demonstrations without their images, for a teacher."""
SERVER = "server.json"
"""In the place of a policy that runs elsewhere."""
PREVIEW = "preview.mp4"
EXPORTED = "exported"
LATENCY = "latency.parquet"
CAMERA_SHEET = "cameras.png"
MOVIE = "replay.mp4"
OBSERVED_SHEET = "observed-{sheet}.png"
"""Some of the images that a policy was given in one episode."""
VALIDATION = "validation"
CELL_LAYOUT, CELL_ARRAYS = "cell.json", "cell.safetensors"
"""An imported cell, as its simulator reads it."""


def table_name(recording: str, table: str) -> str:
    """`recording` is a protocol with its condition's index, or `validation` with its step, as in `force-0`.

    A condition's name is user text, so it stays out of file names.
    `table` is `episodes`, `steps`, `poses` or `forecasts`.
    """
    return f"{recording}-{table}.parquet"
