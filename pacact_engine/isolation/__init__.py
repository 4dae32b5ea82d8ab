"""Running code in a Python environment of its own, for packages that cannot be installed beside pacact."""
