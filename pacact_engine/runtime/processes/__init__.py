"""Running a job in a process of its own."""
