"""A lab's package whose code runs in a Python environment of its own, which has NumPy and msgpack alone."""
