"""The science of pacact: tasks, policies, training stages and their analysis."""

__version__ = "0.2.0.dev0"
