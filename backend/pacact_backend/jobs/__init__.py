"""Stage jobs: their life cycle, queues, metrics and files."""
