"""Building a cell from a user's files: reading them, placing the arm, and checking that the path can be traced."""
