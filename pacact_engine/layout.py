"""Names of the files in a job's output folder."""

JOB = "job.json"
RESULT = "result.json"
"""Written last: a folder that has it is complete."""
METRICS = "metrics.jsonl"
RESUME = ("resume.safetensors", "resume-previous.safetensors")
SCRATCH = "scratch"
"""A folder for unfinished work. Like the resume files, it goes when the job is complete."""
DATASET = "dataset"
POLICY = "policy"
LATENCY = "latency.parquet"


def table_name(protocol: str, condition_index: int, table: str) -> str:
    """`table` is `steps` or `episodes`. A condition's name is user text, so it stays out of file names."""
    return f"{protocol}-{condition_index}-{table}.parquet"
