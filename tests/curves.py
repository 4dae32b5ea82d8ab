"""Comparing what jobs have logged."""

import re


def without_wall_times(content):
    """The bytes of a metrics file, less the only part that differs between two runs of one job."""
    return re.sub(rb'"wall_time": [\d.]+', b"", content)
