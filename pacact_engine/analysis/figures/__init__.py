"""Each figure is one function from an experiment's outputs to a description, which any backend can draw."""
