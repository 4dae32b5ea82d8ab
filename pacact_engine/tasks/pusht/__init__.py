"""PushT, from the package gym-pusht. `simulator` and `script` run in its own Python environment."""
