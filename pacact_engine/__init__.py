"""The science of pacact: tasks, policies, training stages and their analysis."""

__version__ = "0.1.0"
