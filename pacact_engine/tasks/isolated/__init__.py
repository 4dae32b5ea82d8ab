"""Tasks whose simulator runs in child processes, in a Python environment of its own.

`simulator`, `progress`, `gripping` and `host` run in the children, and the other modules in the job's process.
"""
