# Runs every stage in seconds, to check an installation. It is too short to learn the task.
task: contour
preset: smoke
