"""Each table is one function from outputs to a description, which any format can write."""
