"""Comments and tags on experiments."""
