"""What every other folder builds on: errors, files, names and the machine."""
