"""Running a job in its folder, under a worker or under `pacact run`."""
